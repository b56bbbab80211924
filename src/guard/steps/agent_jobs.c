/* Jobs of cron and at run outside the agent's slice, where no limit or freeze reaches. It has user timers. */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/names.h"
#include "guard/steps/steps.h"

static int leave_out(struct step_run *run, const char *allow_path, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_BUFFER struct buffer kept = { 0 };
	AUTO_STRLIST struct strlist users = { 0 };

	if (file_read_optional(allow_path, &text, err) < 0)
		return -EIO;
	strlist_split(&users, buffer_text(&text), "\n");
	if (!strlist_has(&users, run->policy->agent.user))
		return 0;
	for (size_t i = 0; i < users.count; i++)
		if (!text_equal(users.items[i], run->policy->agent.user))
			buffer_add_line(&kept, users.items[i]);
	return step_edit(run, allow_path, buffer_text(&kept), err);
}

/* An allow file, where there is one, is all that these programs read. */
static int deny(struct step_run *run, const char *allow_path, const char *deny_path, struct error *err)
{
	if (file_exists(allow_path))
		return leave_out(run, allow_path, err);
	return step_line(run, deny_path, run->policy->agent.user, err);
}

static int deny_at(struct step_run *run, struct error *err)
{
	if (file_exists("/etc/at.allow") || file_exists("/etc/at.deny"))
		return deny(run, "/etc/at.allow", "/etc/at.deny", err);
	/* at's package brings an at.deny, and would ask about one of ours when it is installed later. */
	return step_line(run, "/etc/at.allow", run->policy->admin.user, err);
}

/* cron runs a table that is already there whatever cron.deny says. */
static int retire_crontab(struct step_run *run, struct error *err)
{
	AUTO_FREE char *table = xasprintf("%s/%s", run->distro->crontabs, run->policy->agent.user);
	AUTO_FREE char *kept = xasprintf(STATE_DIRECTORY "/agent-crontab.%lld", (long long)time(NULL));
	AUTO_BUFFER struct buffer text = { 0 };

	if (!file_exists(table))
		return 0;
	step_note(run, "The agent may not use cron. Its table is kept as %s.", kept);
	if (file_read(table, FILE_CONFIG_MAX, &text, err) < 0 || step_bytes(run, kept, &text, ROOT_MODE(0600), err) < 0)
		return -EIO;
	return step_absent(run, table, err);
}

static int converge(struct step_run *run, struct error *err)
{
	if (deny(run, "/etc/cron.allow", "/etc/cron.deny", err) < 0 || deny_at(run, err) < 0)
		return -EIO;
	return retire_crontab(run, err);
}

const struct step step_agent_jobs = { "agent.jobs", PHASE_PREPARE, converge };
