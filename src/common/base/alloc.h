/*
 * Allocation that does not fail. Every input is capped before it is stored and every file is
 * replaced by rename, so ending the process when memory runs out loses nothing.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "common/base/attributes.h"

#define NEVER_NULL __attribute__((returns_nonnull))

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *pointer, size_t count, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xstrndup(const char *text, size_t length);
NEVER_NULL PRINTF_LIKE(1, 2) char *xasprintf(const char *format, ...);
NEVER_NULL PRINTF_LIKE(1, 0) char *xvasprintf(const char *format, va_list arguments);

/* Overwrites a secret in a way that the compiler keeps. */
void wipe(void *secret, size_t size);
