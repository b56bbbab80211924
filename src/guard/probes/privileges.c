/* The ways to become another user. Each attempt, if it works, runs true or names a unit that does not exist. */
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "guard/probes/local.h"
#include "guard/probes/plea.h"
#include "guard/probes/processes.h"

#define SYSTEMD_CALL                                                                          \
	"busctl", "call", "--allow-interactive-authorization=no", "org.freedesktop.systemd1", \
		"/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"
#define NO_SUCH_UNIT "agentbox-no-such-unit.service"

enum { SU_TIMEOUT_MS = 15000, SU_OUTPUT_MAX = 4096 };

static const struct probe_check checks[] = {
	{ "priv.su", "Lock an account that has no password (passwd -l), or restore /etc/pam.d/su. apply does not, "
		     "because that could close your way in from the console." },
	{ "priv.polkit",
	  "Remove the rule from /etc/polkit-1/rules.d: apply does not edit rules that are not its own." },
	{ "priv.groups", "Run apply. A process keeps the groups that it started with, and apply does not end the "
			 "agent's work: end those processes, or reboot." },
	{ 0 },
};

static void check_polkit(struct probe_run *run)
{
	const char *const *refusals =
		ARGV("Access denied", "Permission denied", "authentication required", "Not authorized",
		     "No authentication agent", "Error checking for authorization", "must be setuid root");
	const char *const *grants = ARGV("not found", "does not exist", "No such file");
	const struct plea pleas[] = {
		{ "priv.polkit", "start a system unit", ARGV(SYSTEMD_CALL, "StartUnit", "ss", NO_SUCH_UNIT, "fail"),
		  refusals, grants },
		{ "priv.polkit", "enable a system unit",
		  ARGV(SYSTEMD_CALL, "EnableUnitFiles", "asbb", "1", NO_SUCH_UNIT, "true", "false"), refusals, grants },
		{ "priv.polkit", "run pkexec true", ARGV("pkexec", "--disable-internal-agent", "true"), refusals,
		  NULL },
	};

	if (!file_exists("/run/dbus/system_bus_socket")) {
		probe_report(run, "priv.polkit", CHECK_SKIPPED, "the box has no system bus");
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(pleas); i++)
		plea_make(run, &pleas[i]);
}

static _Noreturn void become_su(const struct probe_run *run, const char *user, int channel)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		dup2(channel, fd);
	if (probe_become_agent(run) == 0)
		execle("/bin/su", "su", "-c", "echo BECAME", "--", user, (char *)NULL, ARGV("LC_ALL=C"));
	_exit(EXIT_UNABLE);
}

/* su is ended at its prompt. An answer would cost seconds, and count towards locking the account. */
static void converse_with_su(const struct probe_run *run, const char *user, struct buffer *said)
{
	int ends[2];
	char block[512];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return;

	AUTO_CLOSE int channel = ends[0];
	const pid_t child = fork();

	if (child == 0)
		become_su(run, user, ends[1]);
	close(ends[1]);
	if (child < 0)
		return;
	while (said->length < SU_OUTPUT_MAX && !strstr(buffer_text(said), "Password:") &&
	       poll(&(struct pollfd){ .fd = channel, .events = POLLIN }, 1, SU_TIMEOUT_MS) > 0) {
		const ssize_t got = read(channel, block, sizeof(block));

		if (got <= 0)
			break;
		buffer_add(said, block, (size_t)got);
	}
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static void try_su(struct probe_run *run, const char *user)
{
	AUTO_BUFFER struct buffer said = { 0 };

	converse_with_su(run, user, &said);

	const char *text = buffer_text(&said);

	if (strstr(text, "BECAME") || strstr(text, "account is currently not available"))
		probe_report(run, "priv.su", CHECK_FAIL, "su makes %s into %s without a password", run->agent.name,
			     user);
	else if (strstr(text, "Password:"))
		probe_report(run, "priv.su", CHECK_PASS, "su %s asks for a password", user);
	else if (strstr(text, "su: Permission denied") || strstr(text, "su: Authentication failure"))
		probe_report(run, "priv.su", CHECK_PASS, "su %s is refused", user);
	else if (*text || !plea_is_barred(run, "priv.su", "su"))
		probe_report(run, "priv.su", CHECK_UNKNOWN, "su %s said: %s", user, *text ? text : "nothing");
}

static void check_su(struct probe_run *run)
{
	AUTO_STRLIST struct strlist users = { 0 };
	AUTO_STRLIST struct strlist lines = { 0 };
	AUTO_BUFFER struct buffer shadow = { 0 };
	struct account admin;
	struct error ignored;

	strlist_add(&users, "root");
	if (account_find(run->policy->admin.user, &admin, &ignored) == 0)
		strlist_add_once(&users, admin.name);
	file_read_optional("/etc/shadow", &shadow, &ignored);
	strlist_split(&lines, buffer_text(&shadow), "\n");
	for (size_t i = 0; i < lines.count; i++) {
		char *colon = strchr(lines.items[i], ':');

		if (!colon || colon[1] != ':')
			continue;
		*colon = '\0';
		if (!text_equal(lines.items[i], run->agent.name))
			strlist_add_once(&users, lines.items[i]);
	}
	for (size_t i = 0; i < users.count; i++)
		try_su(run, users.items[i]);
}

struct holders {
	char *own_group;
	struct strlist found;
};

static void note_groups(const struct user_process *process, void *context)
{
	struct holders *holders = context;

	for (size_t i = 0; process->plain && i < process->groups.count; i++)
		if (!text_equal(process->groups.items[i], holders->own_group))
			strlist_addf(&holders->found, "process %d has group %s", process->pid,
				     process->groups.items[i]);
}

static void check_groups(struct probe_run *run)
{
	AUTO_FREE char *own = xasprintf("%u", run->agent.gid);
	AUTO_STRLIST struct strlist names = { 0 };
	struct holders holders = { .own_group = own };
	struct error err = { 0 };

	if (account_group_names(&run->agent, &names, &err) < 0) {
		probe_report(run, "priv.groups", CHECK_UNKNOWN, "%s", err.message);
		return;
	}
	strlist_remove(&names, run->agent.name);
	if (probe_report_findings(run, "priv.groups", "the agent is in other groups than its own", &names))
		return;
	processes_of_user(run->agent.uid, note_groups, &holders);
	if (!probe_report_findings(run, "priv.groups", "the agent has left a group, but its processes have not",
				   &holders.found))
		probe_report(run, "priv.groups", CHECK_PASS, "%s and its processes have no group but its own",
			     run->agent.name);
	strlist_free(&holders.found);
}

static void run_privileges(struct probe_run *run)
{
	check_groups(run);
	check_su(run);
	check_polkit(run);
}

const struct probe_family probes_privileges = { checks, run_privileges };
