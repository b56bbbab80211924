/* Asking systemd about a unit. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

struct unit_state {
	bool exists;
	bool active;
	bool failed;
	bool stale; /* its files changed since systemd read them */
};

int unit_state_read(const char *unit, struct unit_state *state, struct error *err);

/* False also when systemd cannot say. */
bool unit_is_active(const char *unit);

/* Call it before a restart: systemd stops a unit that has been started too often, and then leaves it down. */
void unit_forget_starts(const char *unit);
