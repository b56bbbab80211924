/*
 * The one error convention. A function that can fail takes a struct error last, returns a negative
 * errno, and leaves its outputs alone. Callers add context; only main() and the guard's request
 * loop report the error, once.
 */
#pragma once

#include <errno.h>

#include "common/base/attributes.h"

enum exit_status {
	EXIT_OK = 0,
	EXIT_CHECK_FAILED = 1,
	EXIT_USAGE = 2,
	EXIT_UNABLE = 3,
};

/* The names of these are the "code" of the JSON error shape, and do not change. */
enum error_code {
	ERROR_SYSTEM,
	ERROR_USAGE,
	ERROR_POLICY,
	ERROR_CONNECT,
	ERROR_HOST_KEY,
	ERROR_LOGIN,
	ERROR_SUDO,
	ERROR_UNSUPPORTED,
	ERROR_PROTOCOL,
	ERROR_TIMEOUT,
	ERROR_BUSY,
	ERROR_STEP,
	ERROR_RECORD,
	ERROR_PROVIDER,
	ERROR_REFUSED,
};

enum { ERROR_MESSAGE_MAX = 2048 };

struct error {
	enum error_code code;
	char message[ERROR_MESSAGE_MAX];
};

PRINTF_LIKE(3, 4) void error_format(struct error *err, enum error_code code, const char *format, ...);
PRINTF_LIKE(2, 3) int error_format_errno(struct error *err, const char *format, ...);
PRINTF_LIKE(2, 3) void error_prepend(struct error *err, const char *format, ...);
PRINTF_LIKE(2, 3) void error_append(struct error *err, const char *format, ...);

static inline int error_negative(int number)
{
	return number < 0 ? number : -EIO;
}

/* Macros, so that the compiler and the analyser can see that the result is negative. */

/* Sets the message; the value is -EINVAL. */
#define error_set(err, code, ...) (error_format(err, code, __VA_ARGS__), -EINVAL)
/* Sets "message: strerror(errno)" as ERROR_SYSTEM; the value is -errno. */
#define error_errno(err, ...) error_negative(error_format_errno(err, __VA_ARGS__))
/* Puts "context: " before the message and keeps the code; the value is -EINVAL. */
#define error_wrap(err, ...) (error_prepend(err, __VA_ARGS__), -EINVAL)

const char *error_code_name(enum error_code code);
enum error_code error_code_parse(const char *name);
enum exit_status error_exit_status(const struct error *err);

/* The status for a run with both results: a failed check outranks "could not tell". */
enum exit_status exit_status_worst(enum exit_status a, enum exit_status b);
