/* The built-in policies, and the named lists of hosts in policies/presets. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"
#include "common/base/strlist.h"
#include "common/policy/policy.h"

#define PRESET_NPM "npm"

struct preset {
	struct strlist allow;
	bool publishes; /* anyone can put data there for others to fetch */
};

#define AUTO_PRESET CLEANUP(preset_free)

void preset_free(struct preset *preset);

/* The policy supplies the npm preset's host. For an unknown name, the message lists the known ones. */
int preset_read(const char *name, const struct policy *policy, struct preset *preset, struct error *err);

/* The text of a built-in policy, named in any letter case, or NULL. */
const char *preset_policy_text(const char *name);
