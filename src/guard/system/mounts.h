/* The mounts that this process sees, in the kernel's order: a later one covers an earlier one at the same place. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "common/base/alloc.h"
#include "common/base/error.h"

#define MOUNTS_PATH "/proc/self/mounts"

struct mount_point {
	char *path;
	char *type;
	bool nosuid;
};

struct mounts {
	struct mount_point *items;
	size_t count;
};

#define AUTO_MOUNTS CLEANUP(mounts_free)

int mounts_read(struct mounts *mounts, struct error *err);
void mounts_free(struct mounts *mounts);
