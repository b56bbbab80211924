/*
 * Stopping a user's processes without ending them. The cgroup freezer cannot be caught or undone by the
 * user, as SIGSTOP can. The units in the user's slice are frozen where they stand, so that systemd keeps
 * its sessions; a process that runs elsewhere is moved to a frozen cgroup of ours, and later moved back.
 *
 * The slice itself must never be frozen. systemd 257 waits for a child that it starts there, such as the one
 * that removes /run/user/UID, and so would stop answering.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/error.h"

struct freezer_count {
	size_t frozen;
	size_t running;
};

/* spare_visitors leaves out what another user's session or the self-test runs under that uid, such as a rescue. */
struct freezer_count freezer_count(uid_t uid, bool spare_visitors);
int freezer_freeze(uid_t uid, bool spare_visitors, struct error *err);

int freezer_thaw(uid_t uid, struct error *err);
