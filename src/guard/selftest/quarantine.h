/* Quarantine: QUARANTINE_PATH, which the firewall and the login rule obey, and frozen processes. */
#pragma once

#include "common/base/json.h"

#define QUARANTINE_SERVICE "agentbox-quarantine.service"

/* Does all that it can even if a part fails. On a box that is quarantined, keeps the first time and reason. */
int quarantine_begin(const char *user, const char *reason, struct error *err);

/* {"since","reason"}, or NULL if the box is not quarantined. */
json_t *quarantine_state(void);
