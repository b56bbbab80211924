/* Logins, tried for real. Only on request: sshd counts a refused one against the laptop. */
#pragma once

#include "setup/command.h"
#include "setup/store/record.h"

#define CHECK_ID_AGENT_LOGIN "ssh.agent_login"
#define CHECK_ID_PASSWORD_LOGIN "ssh.password_login"
#define CHECK_ID_ROOT_LOGIN "ssh.root_login"

/* Appends the three checks to a box's report, from a connection as each of the admin, root and the agent. */
void logins_check(const struct command *command, const struct record *record, json_t *box_report);

/* The connection as root alone, made by a child while the caller does other things. */
struct root_login {
	pid_t child;
	int result;
};

#define AUTO_ROOT_LOGIN CLEANUP(root_login_free)

/* For a caller that has just logged in as the admin by the recorded route, with key (NULL for a certificate). */
void root_login_start(struct root_login *login, const struct record *record, const char *key);

/* Waits for it, and appends the checks of root and of passwords. */
void root_login_finish(struct root_login *login, json_t *checks);

/* Takes one that is all zeroes too. */
void root_login_free(struct root_login *login);
