/* What the agent may use of the box, as the policy asks for it and as the kernel has it. */
#pragma once

#include <stdint.h>

#include "common/policy/policy.h"
#include "guard/system/account.h"

#define LIMITS_NONE UINT64_MAX

/* False on a box whose kernel, or whose host, does not offer this cgroup controller. */
bool limits_have_controller(const char *name);

/* limits.memory in bytes, or LIMITS_NONE. */
uint64_t limits_memory_wanted(const struct policy *policy);

/* Reads a file such as "memory.max" of the agent's slice. False while there is no such slice. */
bool limits_in_force(uid_t agent, const char *file, uint64_t *value);

/* True if a value of memory.max is what the policy asks for or less, rounding aside. */
bool limits_memory_holds(const struct policy *policy, uint64_t in_force);

/* True if PAM puts logins into their user's slice. */
bool limits_reach_logins(void);

/* A disk that the agent can write to. */
struct limits_disk {
	const char *path;
	char device[PATH_MAX]; /* "" if room for root cannot be set aside on it */
	uint64_t block_size;
	uint64_t wanted; /* bytes for root alone */
	uint64_t kept;
	uint64_t free; /* to root */
};

enum { LIMITS_DISKS_MAX = 4 };

/* The disks under the agent's home, /tmp and /var/tmp, each once. Returns how many. */
size_t limits_find_disks(const struct policy *policy, const struct account *agent,
			 struct limits_disk disks[LIMITS_DISKS_MAX]);

/*
 * The pages of a /tmp in memory count against the limit of whoever wrote them, so the agent cannot fill one that is
 * larger than its limit and all the swap. True if /tmp is in memory; size is then its size, and needed that bound.
 */
bool limits_tmp_in_memory(const struct policy *policy, uint64_t *size, uint64_t *needed);
