#include "guard/probes/slice.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "guard/probes/cgroup.h"

enum { SCOPE_TIMEOUT_MS = 10000 };

/* cat is the process that keeps the scope, and its echo says that it is inside. */
static _Noreturn void hold(uid_t agent, int channel)
{
	const char *slice = xasprintf("--slice=user-%u.slice", agent);
	const char *unit = xasprintf("--unit=agentbox-probe-%d", getpid());

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (dup2(channel, STDIN_FILENO) >= 0 && dup2(channel, STDOUT_FILENO) >= 0 &&
	    dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDERR_FILENO) >= 0)
		execlp("systemd-run", "systemd-run", "--quiet", "--scope", "--collect", slice, unit,
		       "--description=agentbox self-test attempts", "cat", (char *)NULL);
	_exit(EXIT_UNABLE);
}

void slice_scope_start(struct slice_scope *scope, uid_t agent)
{
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return;
	send(ends[0], "", 1, MSG_NOSIGNAL);
	*scope = (struct slice_scope){ .holder = fork(), .channel = ends[0] };
	if (scope->holder == 0)
		hold(agent, ends[1]);
	if (scope->holder < 0)
		close(ends[0]);
	close(ends[1]);
}

int slice_scope_open(const struct slice_scope *scope)
{
	char echo = 0;

	if (scope->holder <= 0 ||
	    poll(&(struct pollfd){ .fd = scope->channel, .events = POLLIN }, 1, SCOPE_TIMEOUT_MS) <= 0 ||
	    read(scope->channel, &echo, 1) != 1)
		return -1;

	AUTO_FREE char *directory = cgroup_of_process(scope->holder);
	AUTO_FREE char *path = directory ? xasprintf("%s/cgroup.procs", directory) : NULL;

	return path ? open(path, O_WRONLY | O_CLOEXEC) : -1;
}

void slice_scope_end(struct slice_scope *scope)
{
	if (scope->holder <= 0)
		return;
	close(scope->channel);
	kill(scope->holder, SIGKILL);
	waitpid(scope->holder, NULL, 0);
	scope->holder = 0;
}
