/* What an apply tells the owner at its end; apply_print() is here too. */
#pragma once

#include "common/base/json.h"

/* How many of a report's steps changed the box, or would. */
size_t summary_count_changed(const json_t *report);
