/* Taking a secret from the owner: never from the command line, where other users and the shell's history see it. */
#pragma once

#include "common/policy/secret_form.h"
#include "setup/command.h"

/* Room for the longest value, its line ending, and a byte that shows that there was more. */
struct secret_value {
	char text[SECRET_VALUE_MAX + 8];
};

#define AUTO_SECRET_VALUE CLEANUP(secret_value_wipe)

void secret_value_wipe(struct secret_value *value);

/* From --file, from --env, from a prompt on a terminal, or else from standard input. */
int secret_value_read(const struct command *command, const char *name, struct secret_value *value, struct error *err);

/* Trims the first length bytes of text in place, and refuses what is not one line of text. No message repeats it. */
int secret_value_check(struct secret_value *value, size_t length, struct error *err);
