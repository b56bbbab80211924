/* The logins that must be refused, tried for real. Only on request: sshd counts them against the laptop. */
#pragma once

#include "setup/command.h"
#include "setup/store/record.h"

#define CHECK_ID_PASSWORD_LOGIN "ssh.password_login"
#define CHECK_ID_ROOT_LOGIN "ssh.root_login"

/* Appends both checks, from a connection as the admin and one as root. */
void logins_check(const struct command *command, const struct record *record, json_t *checks);

/* The same from the one as root, for a caller that has just proven the admin's login by the recorded route. */
void logins_check_root(const struct record *record, json_t *checks);
