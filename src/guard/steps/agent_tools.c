/* The system-wide settings of Claude Code and Codex. A file that someone else put there is left alone. */
#include <string.h>
#include <sys/stat.h>

#include "common/base/text.h"
#include "guard/steps/steps.h"
#include "guard/system/packages.h"
#include "guard/workday/home.h"
#include "guard/workday/tools.h"
#include "guard/workday/vault.h"

#define CLAUDE_NOTE_PATH "/etc/claude-code/CLAUDE.md"
#define PROFILE_PATH "/etc/apparmor.d/bwrap-userns-restrict"
#define SPARE_PROFILE_PATH "/usr/share/apparmor/extra-profiles/bwrap-userns-restrict"

/* text is NULL when there is nothing to set. */
static int settle_file(struct step_run *run, const char *path, const char *text, struct error *err)
{
	AUTO_BUFFER struct buffer present = { 0 };

	if (file_read_optional(path, &present, err) < 0)
		return -EIO;
	if (present.length > 0 && !strstr(present.data, TOOLS_MARK)) {
		if (text)
			step_note(run, "%s is not agentbox's, so the policy and the broker are not set in it. %s", path,
				  "Move it away and run apply again.");
		return 0;
	}
	if (text)
		return step_file(run, path, text, ROOT_MODE(0644), err);
	return present.length > 0 ? step_absent(run, path, err) : 0;
}

/*
 * Ubuntu lets only programs with an AppArmor profile use user namespaces. From 25.04 it has one for bubblewrap, and
 * a second for the same program would cancel it; 24.04 ships one that is not switched on.
 */
static int permit_bubblewrap(struct step_run *run, struct error *err)
{
	AUTO_BUFFER struct buffer restricted = { 0 };
	AUTO_BUFFER struct buffer profile = { 0 };
	struct error ignored;

	file_read_optional("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", &restricted, &ignored);
	if (!text_starts(buffer_text(&restricted), "1") || file_exists(PROFILE_PATH))
		return 0;
	if (packages_install(run, ARGV("apparmor-profiles"), err) < 0)
		return -EIO;
	if (!step_change(run, "load the AppArmor profile of bubblewrap"))
		return 0;
	if (file_read(SPARE_PROFILE_PATH, FILE_CONFIG_MAX, &profile, err) < 0 ||
	    process_call(ARGV("apparmor_parser", "-r", SPARE_PROFILE_PATH), NULL, err) < 0)
		return -EIO;
	return step_bytes(run, PROFILE_PATH, &profile, ROOT_MODE(0644), err);
}

static int settle_claude(struct step_run *run, json_t *secrets, struct error *err)
{
	AUTO_FREE char *settings = tools_claude_settings(run->policy, secrets);
	struct stat status;

	if (run->policy->claude.sandbox &&
	    (packages_install(run, ARGV("bubblewrap", "socat"), err) < 0 || permit_bubblewrap(run, err) < 0))
		return -EIO;
	if ((lstat(CLAUDE_NOTE_PATH, &status) < 0 || S_ISLNK(status.st_mode)) &&
	    step_link(run, CLAUDE_NOTE_PATH, HOME_NOTE_PATH, err) < 0)
		return -EIO;
	return settle_file(run, TOOLS_CLAUDE_PATH, settings, err);
}

static int settle_codex(struct step_run *run, const json_t *secrets, struct error *err)
{
	AUTO_FREE char *url = vault_base_url("openai");
	AUTO_FREE char *config = NULL;

	if (json_object_get(secrets, "openai") &&
	    template_render("codex.toml", VARIABLES("mark", TOOLS_MARK, "url", url), &config, err) < 0)
		return -EINVAL;
	return settle_file(run, TOOLS_CODEX_PATH, config, err);
}

static int converge(struct step_run *run, struct error *err)
{
	AUTO_JSON json_t *secrets = NULL;

	if (vault_read_brokered(&secrets, err) < 0 || settle_claude(run, secrets, err) < 0)
		return -EIO;
	return settle_codex(run, secrets, err);
}

const struct step step_agent_tools = { "agent.tools", PHASE_PREPARE, converge };
