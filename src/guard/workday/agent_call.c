#include "guard/workday/agent_call.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/wire/wire.h"
#include "guard/names.h"

int agent_of_request(const struct request *request, struct account *agent, struct error *err)
{
	if (account_find(json_get_string(request->arguments, "user"), agent, err) < 0)
		return -ENOENT;
	if (agent->uid == 0 || agent->home[0] != '/' || !agent->home[1])
		return error_set(err, ERROR_REFUSED, "%s is not an agent's account", agent->name);
	return 0;
}

int agent_check_not_quarantined(const char *what, struct error *err)
{
	if (!file_exists(QUARANTINE_PATH))
		return 0;
	return error_set(err, ERROR_REFUSED, "cannot %s while the agent is quarantined. Use release or rebuild first",
			 what);
}

static int become(const struct account *agent, struct error *err)
{
	if (account_become(agent, err) < 0)
		return -EIO;
	if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || chdir("/") < 0 || clearenv() != 0)
		return error_errno(err, "cannot become %s", agent->name);
	setenv("HOME", agent->home, 1);
	setenv("PATH", "/usr/bin:/bin", 1);
	setenv("LC_ALL", "C", 1);
	return 0;
}

static _Noreturn void serve(struct request *request, const struct account *agent, agent_task *task, int answer)
{
	struct error err = { 0 };
	const bool done = become(agent, &err) == 0 && task(request, agent, &err) >= 0;
	const json_t *message = done ? json_pack("{s:O}", "result", request->result)
				     : json_pack("{s:o}", "error", wire_error_to_json(&err));
	const char *line = wire_encode(message);

	_exit(file_write_all(answer, line, strlen(line)) < 0);
}

static bool ended_well(pid_t child)
{
	int status = 0;

	while (waitpid(child, &status, WUNTRACED) < 0)
		if (errno != EINTR)
			return false;
	if (WIFSTOPPED(status)) {
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
	}
	return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

int agent_call(struct request *request, const struct account *agent, agent_task *task, struct error *err)
{
	AUTO_CLOSE int answer = memfd_create("answer", MFD_CLOEXEC);
	const pid_t child = answer < 0 ? -1 : fork();

	if (child < 0)
		return error_errno(err, "cannot start a process as %s", agent->name);
	if (child == 0)
		serve(request, agent, task, answer);

	AUTO_JSON json_t *message = NULL;

	if (ended_well(child) && lseek(answer, 0, SEEK_SET) == 0)
		message = json_loadfd(answer, 0, NULL);
	if (!message)
		return error_set(err, ERROR_SYSTEM, "the process that worked as %s was killed or stopped", agent->name);
	if (json_object_get(message, "error"))
		return wire_error_from_json(json_object_get(message, "error"), err);
	json_object_update(request->result, json_object_get(message, "result"));
	return 0;
}
