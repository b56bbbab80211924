/* Runs families of checks side by side, and turns what they report into one result for each check. */
#pragma once

#include "guard/probes/probe.h"

enum { RUNNER_EVIDENCE_MAX = 1500, RUNNER_TIMEOUT_MS = 45000 };

/* Every family, in the order of a report. Ends with NULL. */
const struct probe_family *const *runner_families(void);

/* An array with one check for each that the families declare. It cannot fail: checks end "unknown". */
json_t *runner_run(const struct probe_family *const *families, const struct probe_run *run, int timeout_ms);

/* Every check of every family, for this policy on this box. arguments is as in struct probe_run. */
int runner_verify(const struct policy *policy, const json_t *arguments, json_t **checks, struct error *err);
