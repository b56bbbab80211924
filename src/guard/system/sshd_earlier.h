/* The lines of sshd's configuration that it reads before our file, and that can therefore outrank ours. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The logins that a line holds for. */
struct sshd_scope {
	bool conditional;  /* it is inside a Match */
	bool spares_agent; /* that Match, or one around it, is for other users or groups */
};

struct sshd_directive {
	char *place; /* FILE:LINE */
	char *keyword;
	char *value; /* its words with a space between them, and without quotes or a comment */
	struct sshd_scope scope;
};

struct sshd_directives {
	struct sshd_directive *items;
	size_t count;
};

/* Adds them in sshd's order, through every Include. There are none while our file is missing. */
void sshd_read_earlier(const char *agent, struct sshd_directives *earlier);

void sshd_directives_free(struct sshd_directives *directives);
