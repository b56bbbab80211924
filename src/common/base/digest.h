/* SHA-256 and random tokens, both as lower-case hexadecimal. */
#pragma once

#include <stddef.h>

#include "common/base/error.h"

enum { DIGEST_HEX_SIZE = 65, TOKEN_HEX_SIZE = 33 };

void digest_bytes(const void *bytes, size_t length, char hex[DIGEST_HEX_SIZE]);
int digest_file(const char *path, char hex[DIGEST_HEX_SIZE], struct error *err);
int digest_random_token(char hex[TOKEN_HEX_SIZE], struct error *err);
