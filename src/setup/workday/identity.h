#pragma once

#include "common/policy/policy.h"

/* Fills in git.name and git.email, where the policy has none, from the laptop's own git configuration. */
void workday_complete_policy(struct policy *policy);
