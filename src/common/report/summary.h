/* What is kept of a self-test, on the box and on the laptop: {"time","verdict","passed","problems"}. */
#pragma once

#include "common/report/check.h"

/* time is now, in seconds; verdict is "pass", "fail" or "unknown"; problems are the checks that were not fine. */
json_t *summary_new(const json_t *checks);

/* Unknown for anything that is not plainly a pass or a failure, NULL included. */
enum check_status summary_verdict(const json_t *summary);

/* The ids of the problems, for the caller to free. */
char *summary_problem_ids(const json_t *summary, const char *separator);
