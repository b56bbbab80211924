/* One of the self-test's attempts on the gate, as the agent makes it. */
#pragma once

#include "common/base/json.h"
#include "common/policy/address.h"

enum attempt_kind { ATTEMPT_LOOKUP, ATTEMPT_LOOKUP_TCP, ATTEMPT_TLS, ATTEMPT_PLAIN };

/*
 * Makes the attempt from a socket that is tied to the loopback interface, so that it cannot leave the box
 * whatever the rules are. Returns {"from", "addresses":how many a lookup got}, or {"error"}.
 */
json_t *attempt_make(enum attempt_kind kind, const struct prefix *from, const char *name, const struct prefix *address);
