/*
 * A scope in the agent's slice for attempts to join, so that they meet the agent's limits. systemd makes
 * it, and removes it when its last process ends, which is at the latest when this process does.
 */
#pragma once

#include <sys/types.h>

struct slice_scope {
	pid_t holder;
	int channel;
};

/* Returns at once, so that other work can go on while systemd answers. */
void slice_scope_start(struct slice_scope *scope, uid_t agent);

/* The scope's cgroup.procs, open for writing, or -1 if there is no scope. */
int slice_scope_open(const struct slice_scope *scope);

/* Takes a scope that is all zeroes too. */
void slice_scope_end(struct slice_scope *scope);
