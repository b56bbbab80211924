/* The same job on many boxes at once, each in a process of its own, so that none can hold up another. */
#pragma once

#include "setup/command.h"
#include "setup/store/record.h"

struct fleet {
	const struct command *command;
	const struct strlist *names;
	int timeout_s;	 /* for each box */
	bool unattended; /* never prompt; with several boxes, none may anyway */
	int (*job)(const struct command *command, struct record *record, json_t **result, struct error *err);
	/* Runs in this process as each result arrives. May be NULL. */
	void (*arrived)(const struct command *command, json_t *result);
};

/* The results in the order of the names, each with its "name". One that failed is {"name","error"}. */
json_t *fleet_run(const struct fleet *fleet);

/* --timeout, or the default. */
int fleet_timeout(const struct command *command, int default_s, int *timeout_s, struct error *err);
