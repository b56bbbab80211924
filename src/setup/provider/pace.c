#include "setup/provider/pace.h"

#include "common/base/clock.h"
#include "setup/output.h"

enum { FIRST_PAUSE_DIVISOR = 12, QUIET_MS = 15000 };

int pace_pause_for(struct pace *pace, int64_t least_ms, struct error *err)
{
	const int longest = pace->patience->longest_pause_ms;
	const int64_t now = clock_ms();

	if (now + least_ms >= pace->patience->deadline)
		return error_set(err, ERROR_TIMEOUT, "ran out of time waiting for %s", pace->what);
	if (pace->pause_ms == 0) {
		pace->started = pace->spoke = now;
		output_progress("waiting for %s", pace->what);
	} else if (now - pace->spoke >= QUIET_MS) {
		pace->spoke = now;
		output_progress("still waiting for %s (%d s)", pace->what, (int)((now - pace->started) / 1000));
	}
	pace->pause_ms += pace->pause_ms / 4 + longest / FIRST_PAUSE_DIVISOR + 1;
	if (pace->pause_ms > longest)
		pace->pause_ms = longest;
	clock_sleep(least_ms > pace->pause_ms ? (int)least_ms : pace->pause_ms);
	return 0;
}

int pace_pause(struct pace *pace, struct error *err)
{
	return pace_pause_for(pace, 0, err);
}
