/* What makes a box itself, and so must not come back with a snapshot: its host keys and its machine id. */
#pragma once

#include "guard/request.h"

/*
 * Makes a new key for each that sshd uses, and answers with their public halves as "host_keys". They
 * are not in use yet, so that the laptop can save them before it depends on them.
 */
request_handler identity_prepare;

/* Puts the prepared keys in use, and gives the box a new machine id. */
request_handler identity_install;
