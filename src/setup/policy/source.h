/* Text files as people save them. */
#pragma once

#include <stddef.h>

#include "common/base/error.h"

enum { SOURCE_MAX = 1 << 20 };

/* Gives UTF-8 with LF line ends and no byte-order mark. UTF-16 needs its mark; other NUL bytes are refused. */
int source_decode(const char *bytes, size_t length, char **text, struct error *err);

/* source_decode() of a file of up to SOURCE_MAX bytes. A missing file is -ENOENT. */
int source_read(const char *path, char **text, struct error *err);

/* What a path means when it is written in the file at origin: ~/ is expanded, and the rest is relative to it. */
char *source_locate(const char *origin, const char *path);
