/*
 * Stopping a user's processes without ending them. The cgroup freezer cannot be caught or undone by the
 * user, as SIGSTOP can. The slice is frozen where it stands, so that systemd keeps its sessions; a process
 * that runs elsewhere is moved to a frozen cgroup of ours, and later moved back.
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
