/* When the package manager was running, which is when packages' scripts can have written anything. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum { NANOSECONDS_PER_SECOND = 1000000000 };

/* Times are nanoseconds, and both ends count. */
struct run {
	int64_t start;
	int64_t end;
};

/* The caller frees items. */
struct runs {
	struct run *items;
	size_t count;
	int64_t superseded; /* when the first change began that a package's own time no longer tells of, or 0 */
};

void runs_add(struct runs *runs, struct run run);
/* Cuts every run short at a time when the last is known to have been over. */
void runs_end_by(struct runs *runs, int64_t end);
bool runs_cover(const struct runs *runs, int64_t when);

/* Held to the years 1970 to 2106, so that no sum overflows. */
int64_t nanoseconds_of(struct timespec time);
