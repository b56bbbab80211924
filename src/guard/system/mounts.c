#include "guard/system/mounts.h"

#include <limits.h>
#include <mntent.h>
#include <stdio.h>

int mounts_read(struct mounts *mounts, struct error *err)
{
	FILE *table = setmntent(MOUNTS_PATH, "re");
	char line[4 * PATH_MAX];
	struct mntent entry;

	if (!table)
		return error_errno(err, "cannot list the mounts");
	while (getmntent_r(table, &entry, line, sizeof(line))) {
		mounts->items = xreallocarray(mounts->items, mounts->count + 1, sizeof(*mounts->items));
		mounts->items[mounts->count++] = (struct mount_point){ xstrdup(entry.mnt_dir), xstrdup(entry.mnt_type),
								       hasmntopt(&entry, "nosuid") != NULL };
	}
	endmntent(table);
	return 0;
}

void mounts_free(struct mounts *mounts)
{
	for (size_t i = 0; i < mounts->count; i++) {
		free(mounts->items[i].path);
		free(mounts->items[i].type);
	}
	free(mounts->items);
	*mounts = (struct mounts){ 0 };
}
