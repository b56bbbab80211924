/* The table of families, and what is found out once for all of them. */
#include <stdint.h>
#include <stdio.h>

#include "common/base/text.h"
#include "guard/commands.h"
#include "guard/names.h"
#include "guard/probes/local.h"
#include "guard/probes/runner.h"
#include "guard/probes/slice.h"

static const struct probe_family *const families[] = {
	&probes_agent,	 &probes_reads,	   &probes_tree,      &probes_sudo, &probes_privileges,
	&probes_network, &probes_routes,   &probes_firewall,  &probes_gate, &probes_limits,
	&probes_broker,	 &probes_settings, &probes_integrity, NULL,
};

const struct probe_family *const *runner_families(void)
{
	return families;
}

static int read_groups(struct probe_run *run, struct error *err)
{
	AUTO_BUFFER struct buffer output = { 0 };
	AUTO_STRLIST struct strlist numbers = { 0 };

	if (process_call(ARGV("id", "-G", "--", run->agent.name), &output, err) < 0)
		return -EIO;
	strlist_split(&numbers, buffer_text(&output), " \n");
	for (size_t i = 0; i < numbers.count; i++) {
		unsigned long long gid = 0;

		if (i == ACCOUNT_GROUPS_MAX || !text_to_number(numbers.items[i], UINT32_MAX - 1, &gid))
			return error_set(err, ERROR_SYSTEM, "cannot read the groups of %s", run->agent.name);
		run->groups[run->group_count++] = (gid_t)gid;
	}
	return 0;
}

/* With nobody to make the attempts as, nothing can be told but that. */
static json_t *without_agent(const char *reason)
{
	return json_pack("[o]", check_new("agent.account", CHECK_FAIL, reason, "Run apply, which creates the user."));
}

int runner_verify(const struct policy *policy, const json_t *arguments, json_t **checks, struct error *err)
{
	CLEANUP(slice_scope_end) struct slice_scope scope = { 0 };
	struct probe_run run = { .policy = policy,
				 .arguments = arguments,
				 .quarantined = file_exists(QUARANTINE_PATH) };
	const int found = account_find(policy->agent.user, &run.agent, err);

	if (found == -ENOENT) {
		*checks = without_agent(err->message);
		return 0;
	}
	if (found < 0)
		return found;
	/* Under quarantine, whatever runs in the agent's slice is frozen. */
	if (!run.quarantined)
		slice_scope_start(&scope, run.agent.uid);
	if (distro_detect(&run.distro, NULL, err) < 0 || read_groups(&run, err) < 0)
		return -EIO;
	run.slice = slice_scope_open(&scope);
	*checks = runner_run(runner_families(), &run, RUNNER_TIMEOUT_MS);
	cleanup_close(&run.slice);
	return 0;
}

int command_checks(UNUSED int argc, UNUSED char **argv, UNUSED struct error *err)
{
	for (const struct probe_family *const *family = runner_families(); *family; family++)
		for (const struct probe_check *check = (*family)->checks; check->id; check++)
			puts(check->id);
	return EXIT_OK;
}
