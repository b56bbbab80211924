#include "setup/prompt.h"

#include <stdarg.h>
#include <stdio.h>
#include <strings.h>
#include <termios.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

static bool forbidden;

bool prompt_possible(void)
{
	return !forbidden && isatty(STDIN_FILENO) && isatty(STDERR_FILENO);
}

void prompt_forbid(void)
{
	forbidden = true;
}

static void ask(const char *question, const char *ending)
{
	AUTO_FREE char *printable = text_printable(question);

	fflush(stdout);
	fprintf(stderr, "%s%s", printable, ending);
}

bool prompt_confirm(const char *format, ...)
{
	char line[64];
	va_list arguments;

	if (!prompt_possible())
		return false;
	va_start(arguments, format);
	AUTO_FREE char *question = xvasprintf(format, arguments);
	va_end(arguments);
	ask(question, " [y/N] ");
	if (!fgets(line, sizeof(line), stdin))
		return false;

	const char *answer = text_trim(line);

	return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

bool prompt_secret(const char *question, char answer[PROMPT_ANSWER_SIZE])
{
	struct termios saved;

	if (!prompt_possible() || tcgetattr(STDIN_FILENO, &saved) < 0)
		return false;

	struct termios quiet = saved;

	/* Ctrl-C ends the line instead of the process, so that the echo always comes back. */
	quiet.c_lflag &= ~(tcflag_t)(ECHO | ISIG);
	quiet.c_cc[VEOL] = saved.c_cc[VINTR];
	tcsetattr(STDIN_FILENO, TCSAFLUSH, &quiet);
	ask(question, " ");

	const ssize_t length = read(STDIN_FILENO, answer, PROMPT_ANSWER_SIZE - 1);

	tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved);
	fputc('\n', stderr);
	if (length <= 0 || answer[length - 1] != '\n') {
		wipe(answer, PROMPT_ANSWER_SIZE);
		return false;
	}
	answer[length - 1] = '\0';
	return true;
}
