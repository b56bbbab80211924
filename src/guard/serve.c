/* The guard's side of the exec channel: read a request, answer it, until the laptop hangs up. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>

#include "common/base/text.h"
#include "common/wire/wire.h"
#include "guard/commands.h"
#include "guard/requests.h"
#include "guard/steps/undo.h"

enum { SILENCE_MS = 60000 };

static const struct {
	const char *op;
	request_handler *handle;
} handlers[] = {
	{ "inspect", request_inspect },
	{ "steps", request_steps },
	{ "commit", request_commit },
	{ "verify", request_verify },
	{ "selftest-status", request_selftest_status },
	{ "quarantine", request_quarantine },
	{ "release", request_release },
	{ "baseline", request_baseline },
	{ "explain", request_explain },
	{ "log", request_log },
	{ "work", request_work },
	{ "rescue", request_rescue },
	{ "renew", request_renew },
	{ "secret", request_secret },
	{ "reset", request_reset },
	{ "repo", request_repo },
};

static int dispatch(struct request *request, struct error *err)
{
	const char *op = json_get_string(request->arguments, "op");

	for (size_t i = 0; i < ARRAY_SIZE(handlers); i++)
		if (text_equal(op, handlers[i].op))
			return handlers[i].handle(request, err);
	return error_set(err, ERROR_PROTOCOL, "the guard knows no request \"%s\"", op);
}

static void answer(json_t *message, int output)
{
	AUTO_JSON json_t *result = json_object();
	struct request request = { .arguments = message, .result = result, .output = output };
	struct error err = { 0 };

	if (dispatch(&request, &err) < 0)
		request_send(&request, json_pack("{s:o}", "error", wire_error_to_json(&err)));
	else
		request_send(&request, json_pack("{s:O}", "result", result));
}

/* A link can die without a word, and the box must not stay locked or half closed for its sake. */
static int wait_for_input(struct error *err)
{
	struct pollfd input = { .fd = STDIN_FILENO, .events = POLLIN };

	if (poll(&input, 1, SILENCE_MS) != 0)
		return 0;

	const int status = undo_abandon(err);

	request_unlock_box();
	return status;
}

static int converse(int output, struct error *err)
{
	AUTO_WIRE_READER struct wire_reader reader = { 0 };
	char block[16384];

	for (;;) {
		AUTO_JSON json_t *message = NULL;
		const int status = wire_next(&reader, &message, err);

		if (status < 0)
			return status;
		if (status > 0) {
			answer(message, output);
			continue;
		}

		if (wait_for_input(err) < 0)
			return -EIO;

		const ssize_t got = read(STDIN_FILENO, block, sizeof(block));

		if (got > 0)
			wire_feed(&reader, block, (size_t)got);
		else if (got == 0 || errno != EINTR)
			return 0;
	}
}

int command_serve(UNUSED int argc, UNUSED char **argv, struct error *err)
{
	if (geteuid() != 0)
		return error_set(err, ERROR_USAGE, "serve must run as root");

	/* Only messages may reach the laptop, whatever a library or a child prints. */
	AUTO_CLOSE int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);

	if (output < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		return error_errno(err, "cannot take over standard output");

	/* A dropped link must not cut a step short: the request finishes, and then the input ends. */
	signal(SIGHUP, SIG_IGN);
	request_send(&(struct request){ .output = output },
		     json_pack("{s:{s:s}}", "result", "version", PACKAGE_VERSION));

	const int status = converse(output, err);

	return undo_abandon(err) < 0 ? -EIO : status;
}
