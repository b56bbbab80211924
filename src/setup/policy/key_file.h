/* An item of agent.keys or admin.keys may name a .pub or authorized_keys file. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"
#include "common/base/strlist.h"

/* False for a key, and for anything that was meant as one: a path is repeated in messages, and a key is not. */
bool key_file_is_path(const char *item);

/* Adds each of the file's keys as "TYPE BASE64 [COMMENT]". A file with none is an error. */
int key_file_read(const char *path, struct strlist *keys, struct error *err);
