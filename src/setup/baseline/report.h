#pragma once

#include "setup/baseline/drift.h"

/* The report that baseline.h describes, for a drift that is finished and explained. */
json_t *report_of_drift(const char *name, const struct drift *drift);
