/* What brings the rules back at boot, and keeps the agent out until they are there. */
#pragma once

#include "common/base/error.h"

#define BOOT_LOAD_UNIT "agentbox-firewall.service"
#define BOOT_HOLD_UNIT "agentbox-hold.service"
#define BOOT_TARGET "sysinit.target"

/* The text of a PAM account stack with our rule for this user at its top, and no older one, for the caller to free. */
int boot_pam_stack(const char *stack, const char *user, char **with_rule, struct error *err);
