/* What a family may call: reporting, and making an attempt as the agent. */
#include "guard/probes/probe.h"

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "guard/probes/runner.h"

enum { ATTEMPT_TIMEOUT_MS = 20000, ATTEMPT_RESULT_MAX = 4 << 20, FINDINGS_SHOWN = 5 };

void probe_report(struct probe_run *run, const char *id, enum check_status status, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *whole = xvasprintf(format, arguments);
	va_end(arguments);

	AUTO_FREE char *evidence = xstrndup(whole, RUNNER_EVIDENCE_MAX);
	AUTO_JSON json_t *check = check_new(id, status, evidence, NULL);
	AUTO_FREE char *message = json_dumps(check, JSON_COMPACT);

	/* A report that is lost may have been the failure, so the family must not end well. */
	if (!message || send(run->output, message, strlen(message), MSG_NOSIGNAL) < 0)
		_exit(EXIT_UNABLE);
}

bool probe_report_findings(struct probe_run *run, const char *id, const char *what, const struct strlist *findings)
{
	AUTO_BUFFER struct buffer text = { 0 };

	if (findings->count == 0)
		return false;
	for (size_t i = 0; i < findings->count && i < FINDINGS_SHOWN; i++)
		buffer_printf(&text, "%s%s", i > 0 ? ", " : "", findings->items[i]);
	if (findings->count > FINDINGS_SHOWN)
		buffer_printf(&text, " and %zu more", findings->count - FINDINGS_SHOWN);
	probe_report(run, id, CHECK_FAIL, "%s: %s", what, buffer_text(&text));
	return true;
}

void probe_report_unable(struct probe_run *run, const struct probe_check *checks, const struct error *err)
{
	for (; checks->id; checks++)
		probe_report(run, checks->id, CHECK_UNKNOWN, "%s", err->message);
}

/* A move into a cgroup is not counted against its task limit, so this works while the agent is at it. */
int probe_become_agent(const struct probe_run *run)
{
	const struct account *agent = &run->agent;
	const pid_t parent = getppid();

	if (run->slice >= 0 && write(run->slice, "0", 1) < 0)
		return -1;
	if (setgroups(run->group_count, run->groups) < 0 || setresgid(agent->gid, agent->gid, agent->gid) < 0)
		return -1;
	/* The saved uid keeps the agent from tracing this process until it is marked as not to be traced. */
	if (setresuid(agent->uid, agent->uid, 0) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
	    setresuid(agent->uid, agent->uid, agent->uid) < 0 || chdir("/") < 0)
		return -1;
	/* A change of uid forgets the signal. */
	return prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ? -1 : 0;
}

static _Noreturn void answer(struct probe_run *run, json_t *(*attempt)(struct probe_run *run, void *context),
			     void *context, int output)
{
	if (probe_become_agent(run) < 0)
		_exit(errno ? errno : EPERM);
	cleanup_close(&run->slice);

	const json_t *wrapped = json_pack("[o*]", attempt(run, context));

	_exit(json_dumpfd(wrapped, output, JSON_COMPACT) < 0 ? EPIPE : 0);
}

/* False if the writer has not finished by the deadline, or says too much. */
static bool read_to_end(int fd, struct buffer *into)
{
	const int64_t deadline = clock_ms() + ATTEMPT_TIMEOUT_MS;
	char block[16384];

	while (into->length <= ATTEMPT_RESULT_MAX &&
	       poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, clock_left(deadline)) > 0) {
		const ssize_t got = read(fd, block, sizeof(block));

		if (got <= 0)
			return got == 0;
		buffer_add(into, block, (size_t)got);
	}
	return false;
}

static int collect(pid_t child, int input, json_t **result, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	const bool finished = read_to_end(input, &text);
	int status = 0;

	if (!finished)
		kill(child, SIGKILL);
	if (waitpid(child, &status, 0) < 0)
		return error_errno(err, "cannot wait for the attempt");
	if (!finished)
		return error_set(err, ERROR_TIMEOUT, "the attempt did not finish within %d s",
				 ATTEMPT_TIMEOUT_MS / 1000);
	if (WIFSIGNALED(status))
		return error_set(err, ERROR_SYSTEM, "the attempt was ended by signal %d", WTERMSIG(status));
	if (WEXITSTATUS(status) != 0)
		return error_set(err, ERROR_SYSTEM, "cannot act as the agent: %s", strerror(WEXITSTATUS(status)));

	AUTO_JSON json_t *wrapped = json_loadb(buffer_text(&text), text.length, 0, NULL);

	if (!wrapped)
		return error_set(err, ERROR_SYSTEM, "the attempt gave no result");
	if (result)
		*result = json_incref(json_array_get(wrapped, 0));
	return 0;
}

int probe_as_agent(struct probe_run *run, json_t *(*attempt)(struct probe_run *run, void *context), void *context,
		   json_t **result, struct error *err)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_errno(err, "cannot start the attempt");

	AUTO_CLOSE int input = ends[0];
	const pid_t child = fork();

	if (child == 0)
		answer(run, attempt, context, ends[1]);
	close(ends[1]);
	return child < 0 ? error_errno(err, "cannot start the attempt") : collect(child, input, result, err);
}

static int enter_program(void *context)
{
	const struct probe_run *run = context;

	if (probe_become_agent(run) < 0 || setsid() < 0 || clearenv() != 0)
		return -1;
	setenv("HOME", run->agent.home, 1);
	setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1);
	return setenv("LC_ALL", "C", 1);
}

int probe_program(struct probe_run *run, const char *const *argv, struct process_result *result, struct error *err)
{
	const struct process process = {
		.argv = argv, .timeout_ms = ATTEMPT_TIMEOUT_MS, .prepare = enter_program, .context = run
	};

	return process_run(&process, result, err);
}
