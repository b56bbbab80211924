/* A growing run of bytes, kept NUL-terminated. All zeroes is an empty buffer. */
#pragma once

#include <stddef.h>

#include "common/base/attributes.h"

struct buffer {
	char *data;
	size_t length;
	size_t capacity;
};

#define AUTO_BUFFER CLEANUP(buffer_free)

void buffer_free(struct buffer *buffer);
void buffer_add(struct buffer *buffer, const void *bytes, size_t length);
void buffer_add_text(struct buffer *buffer, const char *text);
/* Adds the line and a newline, after ending any line that is open. */
void buffer_add_line(struct buffer *buffer, const char *line);
PRINTF_LIKE(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Removes up to length bytes from the front. */
void buffer_drop(struct buffer *buffer, size_t length);

/* The contents, never NULL. */
const char *buffer_text(const struct buffer *buffer);

/* The contents as a string for the caller to free; the buffer becomes empty. */
char *buffer_take(struct buffer *buffer);
