/* The timer that runs the self-test, and whether it does. */
#pragma once

#include <stdint.h>

#include "common/report/check.h"

#define SELFTEST_SERVICE "agentbox-selftest.service"
#define SELFTEST_TIMER "agentbox-selftest.timer"

#define SCHEDULE_CHECK_ID "selftest.timer"
#define SCHEDULE_FIX "Run apply. If the runs stay away, see: systemctl status " SELFTEST_SERVICE

/* Notes that a run has its result. One that dies before that leaves the last pass standing, so it is missed. */
void schedule_beat(void);

/* The check SCHEDULE_CHECK_ID, for a timer that should fire every so many seconds. */
json_t *schedule_check(int64_t every);
