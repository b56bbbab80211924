/* When dpkg was running, which is when packages' scripts can have written anything. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Times are nanoseconds, and both ends count. */
struct dpkg_run {
	int64_t start;
	int64_t end;
};

struct dpkg_runs {
	struct dpkg_run *items;
	size_t count;
};

/* Adds the runs in the text of a dpkg.log. The caller frees items. */
void dpkg_runs_parse(struct dpkg_runs *runs, const char *log);

/* Adds the runs in the box's logs, rotated ones too. One that cannot be read adds none. */
void dpkg_runs_load(struct dpkg_runs *runs);

bool dpkg_runs_cover(const struct dpkg_runs *runs, int64_t when);
