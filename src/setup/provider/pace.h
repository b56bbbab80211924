/* Waiting for a provider: pauses that grow, a word of progress now and then, and a deadline. */
#pragma once

#include <stdint.h>

#include "common/base/error.h"

struct patience {
	int64_t deadline;
	int longest_pause_ms;
};

/* One wait. Set the first two members and leave the rest zero. */
struct pace {
	const struct patience *patience;
	const char *what; /* completes "waiting for ..." */
	int pause_ms;
	int64_t started;
	int64_t spoke;
};

/* Sleeps a little longer than last time. ERROR_TIMEOUT once the deadline has passed. */
int pace_pause(struct pace *pace, struct error *err);

/* As pace_pause(), for at least this long. Fails at once if that would pass the deadline. */
int pace_pause_for(struct pace *pace, int64_t least_ms, struct error *err);
