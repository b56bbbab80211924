/* Where the result of a self-test goes: a file, the journal, the login banner and the owner's command. */
#pragma once

#include "common/policy/policy.h"

/* {"last","last_failure"}, each a summary as in summary.h, and each missing until there has been one. */
json_t *outcome_read(void);

/* Stores the summary and writes it to the journal. */
void outcome_record(json_t *summary);

/* Makes the banner say what the stored result and the quarantine call for. policy may be all zeroes. */
void outcome_post_banner(const struct policy *policy);

/* Runs verify.command, if there is one. */
void outcome_notify(const struct policy *policy, json_t *summary);

PRINTF_LIKE(2, 3) void outcome_log(int priority, const char *format, ...);
