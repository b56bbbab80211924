/* Trying paths that the agent must be refused. Call these inside probe_as_agent(). */
#pragma once

#include "guard/probes/targets.h"

/*
 * Reports the check: it fails for each path that lets the agent in, and passes if the same attempt works
 * on something that is meant to be open and the kernel refuses the rest. Nothing is read, written or sent.
 */
void attempt_refused(struct probe_run *run, const char *id, enum attempt_kind kind, const char *what,
		     const struct strlist *paths);

/* 0 if a file could be made in this directory, else the errno. The file never has a name. */
int attempt_create_in(const char *directory);
