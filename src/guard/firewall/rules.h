/* The two lasting tables. Building them reads nothing and changes nothing. */
#pragma once

#include "guard/firewall/inputs.h"
#include "guard/firewall/table.h"

/* On a packet of the agent's, from the main table to the backstop. The agent cannot set marks. */
#define MARK_APPROVED 0x10000000U

/* A socket with such a mark is the self-test's: it is judged like any other, but left out of the log. */
#define MARK_PROBE 0xab000000U
#define MARK_PROBE_MASK (0xff000000U & ~MARK_APPROVED)

extern const struct prefix rules_loopback[2];

/* Both fill a table that is all zeroes. */
void rules_main(const struct firewall_inputs *inputs, struct table *table);
void rules_backstop(uid_t agent, struct table *table);
