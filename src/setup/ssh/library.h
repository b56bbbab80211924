/* libssh, without the names from before 0.5, one of which is also ours: buffer_free. */
#pragma once

#define LIBSSH_LEGACY_0_4

#include <libssh/callbacks.h>
#include <libssh/libssh.h>
