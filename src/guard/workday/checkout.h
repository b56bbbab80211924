/* What git says of one working tree. Call as the agent; by way of git.h, looking is safe under quarantine. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"
#include "common/base/strlist.h"

struct checkout {
	char *repository; /* the directory with the objects and refs, which worktrees share */
	bool made_here;	  /* known to be no clone: it has no remote, and no reflog tells of one */
	bool unfinished;  /* a rebase or merge has stopped half-way, and may hold changes that it put aside */
	size_t changed;	  /* tracked files that differ from HEAD */
	size_t untracked;
	size_t hidden;	 /* files that git has been told not to compare */
	size_t unpushed; /* commits of the whole repository that no remote off the box is known to have */
	size_t stashes;
	struct strlist ignored;	   /* absolute paths */
	struct strlist worktrees;  /* the repository's linked worktrees, wherever they lie */
	struct strlist submodules; /* their directories, in which git does not look */
	struct strlist modules;	   /* the repositories of its submodules, which outlast their working trees */
};

void checkout_free(struct checkout *checkout);

/* Fills in as much as it can, also when it fails. */
int checkout_read(const char *path, struct checkout *checkout, struct error *err);

/* The same for a repository by itself, which has only commits and stashes to lose. */
int checkout_read_bare(const char *path, struct checkout *checkout, struct error *err);

/* True if a directory with these entries is a repository. */
bool checkout_is_repository(const struct strlist *names);
