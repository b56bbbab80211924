/* The box's half of the inbound check: something to knock on, which the firewall must hide. */
#pragma once

#include "common/policy/policy.h"

/*
 * Listens on a port that the policy does not open, for a few seconds and no longer than this process lives,
 * and answers each connection with a token. The result tells the laptop what to try:
 * {"port","token","ssh_port","listeners"}, the last being real services on ports that should be closed.
 * It is {"error"} if there is no canary, or {"open":true} if the policy leaves no closed port.
 */
json_t *canary_start(const struct policy *policy);
