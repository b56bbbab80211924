/* Running the guard's steps, and keeping the record in step with what they wrote. */
#pragma once

#include "setup/ssh/remote.h"

struct converge {
	const struct policy *policy;
	const char *phase;	 /* "prepare" or "close" */
	const char *const *only; /* step ids, or NULL for all */
	bool dry;
	json_t *steps; /* an array that gets {"id","status","changes","notes"} for each; may be NULL */
	/* Called with each step's id as it ends; may be NULL. */
	void (*after_step)(void *context, const char *id);
	void *context;
	bool armed; /* set if the box waits for a commit */
	bool reboot_due;
};

/* Updates "managed" in the record, also on failure; the caller holds its lock and saves it. */
int converge_run(struct remote *remote, struct record *record, struct converge *converge, struct error *err);
