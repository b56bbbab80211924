/* The agent's own login, through the owner's OpenSSH, to run one of the guard's "job" actions. */
#pragma once

#include "setup/workday/box.h"

enum login_streams {
	LOGIN_PLAIN,	 /* ours, byte for byte */
	LOGIN_TERMINAL,	 /* ours, with a terminal on the box */
	LOGIN_NO_INPUT,	 /* our output, and no input */
	LOGIN_PRINTABLE, /* no input, and all output made safe for a terminal */
};

/* The rows of an option table for what agent_login_run() reads. */
#define AGENT_LOGIN_OPTIONS                                                                                  \
	{ "--dir", "DIR", "start in this directory, below ~/work" },                                         \
		{ "--forward", "[LOCAL:]PORT", "show this port of the box on the laptop; may be repeated" }, \
	{                                                                                                    \
		"-A", NULL, "forward your SSH keys, if the policy allows it"                                 \
	}

/* "--dir", or the work directory itself. */
const char *agent_login_directory(const struct command *command);

/* Gives ssh's exit status, which is the action's, or 255. */
int agent_login_run(const struct command *command, struct box *box, const char *const *action,
		    enum login_streams streams, struct error *err);

/* For an action that answers with a line of JSON. It gets our standard input only if with_input. */
int agent_login_ask(const struct command *command, struct box *box, const char *const *action, bool with_input,
		    json_t **answer, struct error *err);
