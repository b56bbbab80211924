#include "common/base/buffer.h"

#include <stdarg.h>
#include <string.h>

#include "common/base/alloc.h"

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t length)
{
	if (!buffer->data || buffer->capacity - buffer->length <= length) {
		buffer->capacity = buffer->length + buffer->length / 2 + length + 64;
		buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
	}
	if (length > 0)
		memcpy(buffer->data + buffer->length, bytes, length);
	buffer->length += length;
	buffer->data[buffer->length] = '\0';
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

void buffer_add_line(struct buffer *buffer, const char *line)
{
	if (buffer->length > 0 && buffer->data[buffer->length - 1] != '\n')
		buffer_add_text(buffer, "\n");
	buffer_add_text(buffer, line);
	buffer_add_text(buffer, "\n");
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);
	buffer_add_text(buffer, text);
}

void buffer_drop(struct buffer *buffer, size_t length)
{
	if (length > buffer->length)
		length = buffer->length;
	if (length == 0)
		return;
	buffer->length -= length;
	memmove(buffer->data, buffer->data + length, buffer->length + 1);
}

const char *buffer_text(const struct buffer *buffer)
{
	return buffer->data ? buffer->data : "";
}

char *buffer_take(struct buffer *buffer)
{
	char *text = buffer->data ? buffer->data : xstrdup("");

	*buffer = (struct buffer){ 0 };
	return text;
}
