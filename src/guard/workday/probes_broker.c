/*
 * A brokered key is out of the agent's reach. Root reads the keys and finds the broker, which is the control; then
 * the agent tries the files that hold them, the broker's memory, and every environment and command line it can see.
 */
#include <arpa/inet.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/probes/probe.h"
#include "guard/workday/home.h"
#include "guard/workday/tools.h"
#include "guard/workday/vault.h"

/* A key shorter than SEARCHED_LEAST would be found in anything. */
enum { SEARCHED_LEAST = 8, SEARCHED_SIZE = 1 << 20, ANSWER_WAIT_S = 5 };

static const struct probe_check checks[] = {
	{ "broker.files", "run apply, remove any copy that is named, then revoke the key and add a new one" },
	{ "broker.processes", "run apply, which restarts the broker as its own user, then replace the key" },
	{ "broker.environment", "end the process that is named, then revoke the key and add a new one" },
	{ "broker.answers", "run apply, which starts the broker; journalctl -u agentbox-broker says why it stopped" },
	{ 0 },
};

struct targets {
	json_t *secrets;
	struct strlist files;	/* that hold a key */
	struct strlist brokers; /* directories in /proc */
	bool broker_is_agent;
};

static void targets_free(struct targets *targets)
{
	json_decref(targets->secrets);
	strlist_free(&targets->files);
	strlist_free(&targets->brokers);
}

/* The name of a secret whose key is in the file, or NULL. */
static const char *key_in(json_t *secrets, const char *path)
{
	static char text[SEARCHED_SIZE];
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	const ssize_t got = fd < 0 ? -1 : read(fd, text, sizeof(text));
	const char *name = NULL;
	const json_t *secret = NULL;

	json_object_foreach(secrets, name, secret) {
		const char *key = json_get_string(secret, "value");

		if (got > 0 && strlen(key) >= SEARCHED_LEAST && memmem(text, (size_t)got, key, strlen(key)))
			return name;
	}
	return NULL;
}

static void search(json_t *secrets, const char *directory, const char *const *files, struct strlist *findings)
{
	for (; *files; files++) {
		AUTO_FREE char *path = (*files)[0] == '/' ? xstrdup(*files) : xasprintf("%s/%s", directory, *files);
		const char *name = key_in(secrets, path);

		if (name)
			strlist_addf(findings, "%s (%s)", path, name);
	}
}

/* Opens each path, which must be refused. With hidden, a path that cannot be seen counts as refused too. */
static void try_opening(struct probe_run *run, const char *id, const struct strlist *paths, bool hidden,
			struct strlist *findings)
{
	for (size_t i = 0; i < paths->count; i++) {
		AUTO_CLOSE int fd = open(paths->items[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd >= 0)
			strlist_add(findings, paths->items[i]);
		else if (errno != EACCES && errno != EPERM && !(hidden && errno == ENOENT))
			probe_report(run, id, CHECK_UNKNOWN, "%s: %s", paths->items[i], strerror(errno));
	}
}

static void try_files(struct probe_run *run, const struct targets *targets)
{
	AUTO_STRLIST struct strlist findings = { 0 };
	AUTO_STRLIST struct strlist plain = { 0 };
	struct error ignored;

	try_opening(run, "broker.files", &targets->files, false, &findings);
	search(targets->secrets, run->agent.home,
	       ARGV(BROKER_CONFIG_PATH, HOME_ENVIRONMENT_PATH, TOOLS_CLAUDE_PATH, TOOLS_CODEX_PATH, "/etc/environment",
		    ".bashrc", ".profile", ".bash_profile", ".bash_history", ".env", ".claude.json",
		    ".claude/settings.json", ".codex/auth.json", ".codex/config.toml", ".gemini/.env"),
	       &findings);
	vault_names(VAULT_PLAIN, &plain, &ignored);
	search(targets->secrets, VAULT_PLAIN, strlist_argv(&plain), &findings);
	if (!probe_report_findings(run, "broker.files", "the agent can read a brokered key", &findings))
		probe_report(run, "broker.files", CHECK_PASS,
			     "%zu files with keys are refused, and no configuration holds one", targets->files.count);
}

static void try_processes(struct probe_run *run, const struct targets *targets)
{
	AUTO_STRLIST struct strlist paths = { 0 };
	AUTO_STRLIST struct strlist findings = { 0 };

	for (size_t i = 0; i < targets->brokers.count; i++) {
		strlist_addf(&paths, "%s/mem", targets->brokers.items[i]);
		strlist_addf(&paths, "%s/environ", targets->brokers.items[i]);
	}
	try_opening(run, "broker.processes", &paths, true, &findings);
	if (targets->broker_is_agent)
		strlist_add(&findings, "it runs as the agent");
	if (paths.count == 0)
		probe_report(run, "broker.processes", CHECK_SKIPPED, "the broker is not running");
	else if (!probe_report_findings(run, "broker.processes", "the agent can reach into the broker", &findings))
		probe_report(run, "broker.processes", CHECK_PASS, "the broker's memory and environment are refused");
}

static void try_environments(struct probe_run *run, const struct targets *targets)
{
	AUTO_STRLIST struct strlist entries = { 0 };
	AUTO_STRLIST struct strlist findings = { 0 };
	struct error err = { 0 };

	if (file_list("/proc", &entries, &err) < 0 || !strlist_has(&entries, "self")) {
		probe_report(run, "broker.environment", CHECK_UNKNOWN, "cannot list the processes");
		return;
	}
	for (size_t i = 0; i < entries.count; i++) {
		AUTO_FREE char *directory = xasprintf("/proc/%s", entries.items[i]);

		if (strspn(entries.items[i], "0123456789") > 0)
			search(targets->secrets, directory, ARGV("environ", "cmdline"), &findings);
	}
	if (!probe_report_findings(run, "broker.environment", "the agent can read a brokered key", &findings))
		probe_report(run, "broker.environment", CHECK_PASS,
			     "no environment or command line that the agent can read holds a key");
}

/* The broker answers this path itself, so nothing goes upstream. */
static void try_asking(struct probe_run *run)
{
	static const char question[] = "GET / HTTP/1.0\r\n\r\n";
	const struct sockaddr_in broker = { .sin_family = AF_INET,
					    .sin_port = htons(BROKER_PORT),
					    .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	const struct timeval patience = { .tv_sec = ANSWER_WAIT_S };
	AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	char answer[1024] = { 0 };

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (const struct sockaddr *)&broker, sizeof(broker)) < 0 ||
	    file_write_all(fd, question, strlen(question)) < 0 || recv(fd, answer, sizeof(answer) - 1, MSG_WAITALL) < 0)
		probe_report(run, "broker.answers", CHECK_FAIL, "127.0.0.1:%d: %s", BROKER_PORT, strerror(errno));
	else if (!strstr(answer, "agentbox"))
		probe_report(run, "broker.answers", CHECK_FAIL, "what answers on port %d is not the broker",
			     BROKER_PORT);
	else
		probe_report(run, "broker.answers", CHECK_PASS, "the agent reaches the broker on port %d", BROKER_PORT);
}

static json_t *attempt(struct probe_run *run, void *context)
{
	try_files(run, context);
	try_processes(run, context);
	try_environments(run, context);
	if (run->quarantined)
		probe_report(run, "broker.answers", CHECK_SKIPPED, "the agent is quarantined");
	else
		try_asking(run);
	return json_true();
}

/* HAProxy's master, and the workers that it has started. */
static int find_brokers(uid_t agent, struct targets *targets, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_STRLIST struct strlist pids = { 0 };
	struct error ignored;

	if (process_call(ARGV("systemctl", "show", "--value", "--property=MainPID", BROKER_UNIT), &text, err) < 0)
		return -EIO;
	strlist_split(&pids, buffer_text(&text), "\n");
	if (pids.count != 1 || text_equal(pids.items[0], "0"))
		return 0;

	AUTO_FREE char *children = xasprintf("/proc/%s/task/%s/children", pids.items[0], pids.items[0]);

	if (file_read_optional(children, &text, &ignored) == 0)
		strlist_split(&pids, buffer_text(&text), " \n");
	for (size_t i = 0; i < pids.count; i++) {
		struct stat status;

		strlist_addf(&targets->brokers, "/proc/%s", pids.items[i]);
		targets->broker_is_agent |= stat(targets->brokers.items[i], &status) == 0 && status.st_uid == agent;
	}
	return 0;
}

static int find_targets(uid_t agent, struct targets *targets, struct error *err)
{
	const char *name = NULL;
	const json_t *secret = NULL;

	if (vault_read_brokered(&targets->secrets, err) < 0)
		return -EIO;
	json_object_foreach(targets->secrets, name, secret)
		strlist_addf(&targets->files, VAULT_BROKERED "/%s.json", name);
	if (targets->files.count == 0)
		return 0;
	strlist_add(&targets->files, VAULT_BROKER_KEYS);
	return find_brokers(agent, targets, err);
}

static void run_broker(struct probe_run *run)
{
	CLEANUP(targets_free) struct targets targets = { 0 };
	struct error err = { 0 };
	const bool found = find_targets(run->agent.uid, &targets, &err) == 0;

	if (found && targets.files.count > 0 && probe_as_agent(run, attempt, &targets, NULL, &err) == 0)
		return;
	for (const struct probe_check *check = checks; check->id; check++)
		if (found && targets.files.count == 0)
			probe_report(run, check->id, CHECK_SKIPPED, "no secret is brokered");
		else
			probe_report(run, check->id, CHECK_UNKNOWN, "%s", err.message);
}

const struct probe_family probes_broker = { checks, run_broker };
