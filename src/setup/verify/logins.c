#include "setup/verify/logins.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/report/check.h"
#include "setup/ssh/session.h"

#define FIX "Run apply. If ssh.settings names a file, remove that line first; if it passes, restart sshd."

/* OpenSSH adds 5 s for a refused login, and shuts an address out once 15 s are owed. */
enum { PENALTY_S = 6, KEY_SIZE = 4096 };

struct attempt {
	bool connected;
	bool password; /* was offered */
	bool refused;
	bool logged_in;
	char key[KEY_SIZE]; /* "TYPE BASE64" of the one that did, or "" */
	struct error err;
};

/* key is the only one to offer, or "" for all: sshd may hang up on a second key for a user whom it has refused. */
static void try_login(const struct command *command, const struct record *record, const char *user, const char *key,
		      struct attempt *attempt)
{
	AUTO_ROUTE struct route route = { 0 };
	AUTO_SESSION struct session session = { 0 };
	AUTO_STRLIST struct strlist keys = { 0 };
	struct error *err = &attempt->err;
	struct trust trust = { 0 };
	unsigned methods = 0;

	if (*key)
		strlist_add(&keys, key);
	else
		json_to_strlist(
			json_object_get(json_object_get(json_object_get(record->json, "policy"), "admin"), "keys"),
			&keys);
	if (route_resolve(command, record, NULL, user, &route, err) < 0 ||
	    trust_for(command, record, &trust, err) < 0 || session_reach(&route, &trust, &session, err) < 0 ||
	    session_methods(&session, &methods, err) < 0)
		return;
	attempt->connected = true;
	attempt->password = methods & (SSH_AUTH_METHOD_PASSWORD | SSH_AUTH_METHOD_INTERACTIVE);
	attempt->logged_in = session_login(&session, &route,
					   &(struct login){ .preferred = &keys, .only_preferred = *key }, err) == 0;
	snprintf(attempt->key, sizeof(attempt->key), "%s", session.login_key ? session.login_key : "");
	attempt->refused = !attempt->logged_in && err->code == ERROR_LOGIN;
}

/* Waits until what the last refusal earned has lapsed, so that no number of runs shuts the admin out. */
static void try_root(const struct command *command, const struct record *record, const char *key,
		     struct attempt *attempt)
{
	AUTO_FREE char *path = record_path(record, "refused-login");
	AUTO_CLOSE int stamp = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	struct stat status;

	if (stamp >= 0 && flock(stamp, LOCK_EX) == 0 && fstat(stamp, &status) == 0 && status.st_size > 0) {
		const time_t since = time(NULL) - status.st_mtime;

		if (since >= 0 && since < PENALTY_S)
			clock_sleep((int)(PENALTY_S - since) * 1000);
	}
	try_login(command, record, "root", key, attempt);
	if (stamp >= 0)
		file_write_all(stamp, "\n", 1);
}

static json_t *judge_passwords(const struct attempt *admin, const struct attempt *root)
{
	if (admin->password || root->password)
		return check_new(CHECK_ID_PASSWORD_LOGIN, CHECK_FAIL,
				 admin->password ? "sshd offers the admin a password login"
						 : "sshd offers root a password login",
				 FIX);
	if (!admin->connected || !root->connected)
		return check_new(CHECK_ID_PASSWORD_LOGIN, CHECK_UNKNOWN, (admin->connected ? root : admin)->err.message,
				 "Run verify --logins again.");
	return check_new(CHECK_ID_PASSWORD_LOGIN, CHECK_PASS, "sshd offers neither the admin nor root a password login",
			 NULL);
}

/* The admin's login is the control: the same keys, by the same route. */
static json_t *judge_root(const struct attempt *admin, const struct attempt *root)
{
	if (root->logged_in)
		return check_new(CHECK_ID_ROOT_LOGIN, CHECK_FAIL, "this laptop logged in as root", FIX);
	if (!admin->logged_in || !root->refused)
		return check_new(CHECK_ID_ROOT_LOGIN, CHECK_UNKNOWN, (admin->logged_in ? root : admin)->err.message,
				 "Run verify --logins again.");
	return check_new(CHECK_ID_ROOT_LOGIN, CHECK_PASS, "the key that logs the admin in is refused for root", NULL);
}

/* Only with a key that is known to be the agent's too, so that a healthy box refuses nothing. */
static json_t *judge_agent(const struct command *command, const struct record *record, const struct attempt *admin)
{
	const json_t *agent = json_object_get(json_object_get(record->json, "policy"), "agent");
	AUTO_STRLIST struct strlist keys = { 0 };
	struct attempt attempt = { 0 };
	bool shared = false;

	json_to_strlist(json_object_get(agent, "keys"), &keys);
	for (size_t i = 0; i < keys.count; i++)
		shared |= *admin->key && text_starts(keys.items[i], admin->key);
	if (!shared)
		return check_new(CHECK_ID_AGENT_LOGIN, CHECK_SKIPPED,
				 "the key that logs the admin in is not one of the agent's", NULL);
	try_login(command, record, json_get_string(agent, "user"), admin->key, &attempt);
	if (attempt.logged_in)
		return check_new(CHECK_ID_AGENT_LOGIN, CHECK_PASS, "this laptop logged in as the agent", NULL);
	return check_new(
		CHECK_ID_AGENT_LOGIN, attempt.refused ? CHECK_FAIL : CHECK_UNKNOWN, attempt.err.message,
		"Run apply. If that is not enough, journalctl -u ssh on the box names a rule of yours, such as DenyUsers, that apply does not edit.");
}

void logins_check(const struct command *command, const struct record *record, json_t *box_report)
{
	json_t *checks = json_object_get(box_report, "checks");
	struct attempt admin = { 0 };
	struct attempt root = { 0 };

	try_login(command, record, json_get_string(record->json, "admin"), "", &admin);
	if (json_is_object(json_object_get(box_report, "quarantine")))
		json_array_append_new(checks,
				      check_new(CHECK_ID_AGENT_LOGIN, CHECK_SKIPPED, "the agent is quarantined", NULL));
	else
		json_array_append_new(checks, judge_agent(command, record, &admin));
	try_root(command, record, admin.key, &root);
	json_array_append_new(checks, judge_passwords(&admin, &root));
	json_array_append_new(checks, judge_root(&admin, &root));
}

void root_login_start(struct root_login *login, const struct record *record, const char *key)
{
	struct attempt root = { 0 };
	int ends[2];

	if (pipe(ends) < 0)
		return;
	fflush(NULL);
	*login = (struct root_login){ .child = fork(), .result = ends[0] };
	if (login->child == 0) {
		fcntl(ends[1], F_SETFD, FD_CLOEXEC);
		try_root(&(struct command){ 0 }, record, key ? key : "", &root);
		_exit(file_write_all(ends[1], &root, sizeof(root)) < 0 ? EXIT_UNABLE : EXIT_OK);
	}
	if (login->child < 0)
		close(ends[0]);
	close(ends[1]);
}

void root_login_finish(struct root_login *login, json_t *checks)
{
	const struct attempt admin = { .connected = true, .logged_in = true };
	struct attempt root = { 0 };
	size_t length = 0;

	while (login->child > 0 && length < sizeof(root)) {
		const ssize_t got = read(login->result, (char *)&root + length, sizeof(root) - length);

		if (got <= 0)
			break;
		length += (size_t)got;
	}
	if (length < sizeof(root)) {
		root = (struct attempt){ 0 };
		error_format(&root.err, ERROR_SYSTEM, "the process for the login as root gave no result");
	}
	json_array_append_new(checks, judge_passwords(&admin, &root));
	json_array_append_new(checks, judge_root(&admin, &root));
}

void root_login_free(struct root_login *login)
{
	if (login->child <= 0)
		return;
	close(login->result);
	kill(login->child, SIGKILL);
	waitpid(login->child, NULL, 0);
}
