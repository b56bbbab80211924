/*
 * What git says of one working tree. Call as the agent. The repository's configuration is the agent's, and can
 * name programs; git runs here without the right to start any, so looking is safe under quarantine.
 */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"
#include "common/base/strlist.h"

struct checkout {
	char *repository; /* the directory with the objects and refs, which worktrees share */
	bool has_remote;
	size_t changed; /* tracked files that differ from HEAD */
	size_t untracked;
	size_t hidden;	 /* files that git has been told not to compare */
	size_t unpushed; /* commits of the whole repository that no remote off the box is known to have */
	size_t stashes;
	struct strlist ignored;	  /* absolute paths */
	struct strlist worktrees; /* the repository's linked worktrees, wherever they lie */
};

void checkout_free(struct checkout *checkout);

/* Fills in as much as it can, also when it fails. */
int checkout_read(const char *path, struct checkout *checkout, struct error *err);
