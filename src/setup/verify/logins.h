/* Logins, tried for real. Only on request: sshd counts a refused one against the laptop. */
#pragma once

#include "setup/command.h"
#include "setup/store/record.h"

#define CHECK_ID_AGENT_LOGIN "ssh.agent_login"
#define CHECK_ID_PASSWORD_LOGIN "ssh.password_login"
#define CHECK_ID_ROOT_LOGIN "ssh.root_login"

/* Appends the three checks to a box's report, from a connection as each of the admin, root and the agent. */
void logins_check(const struct command *command, const struct record *record, json_t *box_report);

/* Appends the two that need only the one as root, for a caller that has just proven the admin's login by the recorded
 * route. */
void logins_check_root(const struct record *record, json_t *checks);
