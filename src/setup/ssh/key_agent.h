/*
 * The owner's ssh-agent. libssh would offer all of its keys in a row, use up MaxAuthTries, and not say
 * which one worked; so libssh talks to a filter that shows it one key and passes on requests to sign.
 */
#pragma once

#include "common/base/strlist.h"
#include "setup/ssh/library.h"

/* Adds the agent's keys as "TYPE BASE64". An agent that does not answer has none. */
void key_agent_list(const char *socket_path, struct strlist *keys);

/* Tries one of those keys, and returns what ssh_userauth_agent() does. */
int key_agent_login(ssh_session ssh, const char *socket_path, const char *key);
