#pragma once

#include "common/base/digest.h"
#include "common/policy/policy.h"

/* Reads POLICY_PATH. guard, which may be NULL, gets the digest of the guard that wrote it. */
int integrity_stored_policy(struct policy *policy, char guard[DIGEST_HEX_SIZE], struct error *err);
