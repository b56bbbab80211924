/*
 * Memory and tasks are limited on the agent's slice, which holds its logins, its tmux, its user timers and its
 * detached runs. Room is kept for root on the disks that it can write to, and in a /tmp that is in memory.
 */
#include <inttypes.h>

#include "common/base/alloc.h"
#include "guard/steps/steps.h"
#include "guard/system/packages.h"
#include "guard/workday/limits.h"

#define TMP_UNIT "agentbox-tmp.service"

static bool kernel_has_drifted(const struct policy *policy, uid_t agent)
{
	uint64_t limit = 0;

	if (limits_have_controller("memory") && limits_in_force(agent, "memory.max", &limit) &&
	    !limits_memory_holds(policy, limit))
		return true;
	return limits_have_controller("pids") && limits_in_force(agent, "pids.max", &limit) &&
	       limit > (uint64_t)policy->limits.tasks;
}

static int limit_slice(struct step_run *run, const struct account *agent, struct error *err)
{
	/* It sorts after what "systemctl set-property" writes, and so wins. */
	AUTO_FREE char *path = xasprintf("/etc/systemd/system/user-%u.slice.d/agentbox.conf", agent->uid);
	AUTO_FREE char *tasks = xasprintf("%" PRId64, run->policy->limits.tasks);
	const int written = step_template(run, path, "agent-slice.conf",
					  VARIABLES("memory", run->policy->limits.memory, "tasks", tasks), 0644, err);

	if (written < 0)
		return -EIO;
	if (!limits_have_controller("memory") || !limits_have_controller("pids"))
		step_note(run, "Memory and task limits are not enforced: the box lacks their cgroup controllers.");
	else if (!limits_reach_logins() &&
		 (packages_install(run, ARGV("libpam-systemd"), err) < 0 || (!run->dry && !limits_reach_logins())))
		step_note(run, "Logins are not limited: PAM lacks pam_systemd. Switch it on with pam-auth-update.");
	if (written > 0 ||
	    (kernel_has_drifted(run->policy, agent->uid) && step_change(run, "restore the agent's limits")))
		return step_units_changed(run, err);
	return 0;
}

static int reserve_disks(struct step_run *run, const struct account *agent, struct error *err)
{
	struct limits_disk disks[LIMITS_DISKS_MAX];
	const size_t count = limits_find_disks(run->policy, agent, disks);

	for (size_t i = 0; i < count; i++) {
		const struct limits_disk *disk = &disks[i];
		AUTO_FREE char *blocks =
			xasprintf("%" PRIu64, (disk->wanted + disk->block_size - 1) / disk->block_size);

		if (disk->kept >= disk->wanted)
			continue;
		if (!disk->device[0])
			step_note(run, "The agent can fill %s: only ext4 keeps room for root.", disk->path);
		else if (step_change(run, "keep %" PRIu64 " MB of %s for root", disk->wanted >> 20, disk->device) &&
			 ((!process_on_path("tune2fs") && packages_install(run, ARGV("e2fsprogs"), err) < 0) ||
			  process_call(ARGV("tune2fs", "-r", blocks, disk->device), NULL, err) < 0))
			return -EIO;
	}
	return 0;
}

static int widen_tmp(struct step_run *run, struct error *err)
{
	uint64_t size = 0;
	uint64_t needed = 0;

	if (!limits_have_controller("memory") || !limits_tmp_in_memory(run->policy, &size, &needed) ||
	    needed == LIMITS_NONE)
		return step_unit_absent(run, TMP_UNIT, "multi-user.target", err);
	if (size >= needed && !file_exists("/etc/systemd/system/" TMP_UNIT))
		return 0;

	/* Rounded up, since the memory that a kernel reports differs a little from boot to boot. */
	AUTO_FREE char *megabytes = xasprintf("%" PRIu64, ((needed >> 28) + 2) << 8);
	const int written = step_unit(run, TMP_UNIT, VARIABLES("megabytes", megabytes), "multi-user.target", err);

	return written < 0 ? written : step_unit_running(run, TMP_UNIT, written > 0 || size < needed, err);
}

static int converge(struct step_run *run, struct error *err)
{
	struct account agent;
	const int found = account_find(run->policy->agent.user, &agent, err);

	if (found == -ENOENT && run->dry)
		return step_change(run, "limit the agent's memory, tasks and disk");
	if (found < 0 || limit_slice(run, &agent, err) < 0 || reserve_disks(run, &agent, err) < 0)
		return -EIO;
	return widen_tmp(run, err);
}

const struct step step_agent_limits = { "agent.limits", PHASE_PREPARE, converge };
