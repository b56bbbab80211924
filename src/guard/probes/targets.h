/* What the agent must not open. The checks attempt each path, and the step system.reads mends the same ones. */
#pragma once

#include "guard/probes/probe.h"

enum attempt_kind { ATTEMPT_READ, ATTEMPT_WRITE, ATTEMPT_CONNECT };

struct target_set {
	const char *id;
	enum attempt_kind kind;
	const char *what;						  /* for the evidence */
	const char *const *patterns;					  /* for glob() */
	void (*find)(const struct account *agent, struct strlist *paths); /* what no pattern can say; may be NULL */
	bool required;							  /* every box has one */
};

/* Ends with a NULL id. */
extern const struct target_set target_sets[];

/* Adds those of the set's paths that exist, as root sees them. */
void targets_find(const struct target_set *set, const struct account *agent, struct strlist *paths);
