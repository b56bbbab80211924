/* A recorded box, as the verbs of a day's work hold it. */
#pragma once

#include "setup/ssh/remote.h"

struct box {
	struct record record;
	struct policy policy;  /* in force */
	struct remote *remote; /* NULL until box_connect() */
};

#define AUTO_BOX CLEANUP(box_free)

void box_free(struct box *box);

/* Reads the record, under its lock if asked. */
int box_open(const char *name, bool lock, struct box *box, struct error *err);

/* Logs in as the admin. */
int box_connect(const struct command *command, struct box *box, struct error *err);

/* Makes a request about the agent, and takes the reference to arguments. result may be NULL. */
int box_ask(struct box *box, const char *op, json_t *arguments, json_t **result, struct error *err);

/* Runs these steps, prints their notes and saves the record, which must be locked. */
int box_converge(struct box *box, const char *const *steps, struct error *err);
