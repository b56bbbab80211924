/* Which files count as the system's. */
#pragma once

#include "common/base/strlist.h"

enum scope {
	SCOPE_RECORD, /* everything is a fact */
	SCOPE_SKIM,   /* changes all the time: only a privileged program is a fact */
	SCOPE_SKIP,   /* not entered */
};

/* The scope of a path whose directory has the inherited one. */
enum scope scope_of(const char *path, enum scope inherited);

/* Adds the mount points that are not local storage, where even a stat() could hang. */
void scope_foreign_mounts(struct strlist *paths);
