#include "setup/workday/secret_input.h"

#include <fcntl.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "setup/prompt.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

_Static_assert((int)PROMPT_ANSWER_SIZE <= (int)SECRET_VALUE_MAX, "an answer is read straight into a value");

void secret_value_wipe(struct secret_value *value)
{
	wipe(value, sizeof(*value));
}

int secret_value_check(struct secret_value *value, size_t length, struct error *err)
{
	const bool overflows = length >= sizeof(value->text) - 1;

	value->text[overflows ? sizeof(value->text) - 1 : length] = '\0';
	if (!overflows && strlen(value->text) < length)
		return error_set(err, ERROR_USAGE, "the secret has a NUL byte. Is the file UTF-16?");

	const char *key = text_trim(value->text + (text_starts(value->text, BYTE_ORDER_MARK) ? 3 : 0));

	memmove(value->text, key, strlen(key) + 1);
	if (overflows || strlen(value->text) > SECRET_VALUE_MAX)
		return error_set(err, ERROR_USAGE, "the secret is longer than %d bytes", SECRET_VALUE_MAX);
	if (!value->text[0])
		return error_set(err, ERROR_USAGE, "the secret is empty");
	if (strpbrk(value->text, "\r\n"))
		return error_set(err, ERROR_USAGE, "the secret has a newline inside. Give the key alone, on one line");

	AUTO_FREE char *printable = text_printable(value->text);
	const bool plain = text_equal(printable, value->text);

	wipe(printable, strlen(printable));
	return plain ? 0
		     : error_set(err, ERROR_USAGE, "the secret has a control or invisible character, or is not UTF-8");
}

static int read_from(int fd, const char *source, struct secret_value *value, struct error *err)
{
	size_t length = 0;

	while (length < sizeof(value->text) - 1) {
		const ssize_t got = read(fd, value->text + length, sizeof(value->text) - 1 - length);

		if (got < 0)
			return error_set(err, ERROR_USAGE, "cannot read %s: %s", source, strerror(errno));
		if (got == 0)
			break;
		length += (size_t)got;
	}
	return secret_value_check(value, length, err);
}

/* Neither a file's nor a variable's name is repeated: a slip of the hand puts the key itself there. */
static int read_file(const char *path, struct secret_value *value, struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_set(err, ERROR_USAGE, "cannot open the file that --file names: %s", strerror(errno));
	return read_from(fd, "the file that --file names", value, err);
}

static int read_variable(const char *name, struct secret_value *value, struct error *err)
{
	const char *text = getenv(name);

	if (!text)
		return error_set(err, ERROR_USAGE, "--env takes the name of an exported variable, without a $");
	snprintf(value->text, sizeof(value->text), "%s", text);
	/* ssh and its ProxyCommand need not have it. */
	unsetenv(name);
	return secret_value_check(value, strlen(value->text), err);
}

int secret_value_read(const struct command *command, const char *name, struct secret_value *value, struct error *err)
{
	const char *file = command_option(command, "--file");
	const char *variable = command_option(command, "--env");
	AUTO_FREE char *question = xasprintf("Secret for %s (not shown):", name);

	if (file && variable)
		return error_set(err, ERROR_USAGE, "give --file or --env, not both");
	if (variable)
		return read_variable(variable, value, err);
	if (file && !text_equal(file, "-"))
		return read_file(file, value, err);
	if (!isatty(STDIN_FILENO))
		return read_from(STDIN_FILENO, "standard input", value, err);
	if (!prompt_secret(question, value->text))
		return error_set(err, ERROR_USAGE, "no secret was given");
	return secret_value_check(value, strlen(value->text), err);
}
