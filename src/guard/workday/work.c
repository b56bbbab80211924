/*
 * The "work" request: {"user"} gives {"used","unsaved","unchecked","credentials","secrets"}.
 * The "reset" request: {"user","discard"} ends the agent's processes and, unless it then finds work that would be
 * lost, renews the home. It gives {"reset","unsaved","unchecked","repositories"}.
 */
#include <signal.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/requests.h"
#include "guard/system/mounts.h"
#include "guard/workday/credentials.h"
#include "guard/workday/home.h"
#include "guard/workday/survey.h"
#include "guard/workday/vault.h"

enum { WIPE_TIMEOUT_MS = 30 * 60 * 1000, NOTICE_SECONDS = 5 };

static int look(struct request *request, const struct account *agent, struct error *err)
{
	CLEANUP(survey_free) struct survey survey = { .request = request, .agent = agent };
	AUTO_STRLIST struct strlist credentials = { 0 };

	if (survey_run(&survey, err) < 0)
		return -EIO;
	survey_report(&survey);
	credentials_find(agent->home, &credentials);
	credentials_find_logins(agent->home, &credentials);
	strlist_extend(&credentials, strlist_argv(&survey.credentials));
	json_object_set_new(request->result, "credentials", survey_lines(&credentials));
	json_object_set_new(request->result, "used", json_boolean(survey.unsaved.count > 0 || home_is_used(agent)));
	return 0;
}

int request_work(struct request *request, struct error *err)
{
	AUTO_STRLIST struct strlist secrets = { 0 };
	struct account agent;

	if (agent_of_request(request, &agent, err) < 0 || agent_call(request, &agent, look, err) < 0 ||
	    vault_names(VAULT_BROKERED, &secrets, err) < 0 || vault_names(VAULT_PLAIN, &secrets, err) < 0 ||
	    vault_names(VAULT_REPOS, &secrets, err) < 0)
		return -EIO;
	json_object_set_new(request->result, "secrets", json_from_strlist(&secrets));
	return 0;
}

/* One call reaches every process of the user at once, so none can fork out of its way. */
static int kill_own_processes(UNUSED struct request *request, const struct account *agent, struct error *err)
{
	if (getuid() != agent->uid || geteuid() != agent->uid)
		return error_set(err, ERROR_SYSTEM, "did not become %s", agent->name);
	return kill(-1, SIGKILL) < 0 && errno != ESRCH ? error_errno(err, "cannot end the agent's processes") : 0;
}

static int control_manager(const struct account *agent, const char *verb, struct error *err)
{
	AUTO_FREE char *unit = xasprintf("user@%u.service", agent->uid);

	return process_call(ARGV("systemctl", verb, unit), NULL, err);
}

static int stop_agent(struct request *request, const struct account *agent, struct error *err)
{
	struct error ignored;

	if (agent_call(request, agent, kill_own_processes, err) < 0 || control_manager(agent, "stop", err) < 0)
		return -EIO;
	control_manager(agent, "reset-failed", &ignored);
	return 0;
}

static void show_wiping(void *context, UNUSED const char *output)
{
	if (time(NULL) % NOTICE_SECONDS == 0)
		request_progress(context, "removing the agent's files");
}

/*
 * Root does this, because the agent can make directories that it cannot empty. No process of the agent's is
 * left to race with it, and find follows no link and crosses no mount.
 */
static int wipe_files(struct request *request, const struct account *agent, struct error *err)
{
	AUTO_FREE char *uid = xasprintf("%u", agent->uid);
	struct process find = { .argv = ARGV("find", agent->home, "-xdev", "-mindepth", "1", "-delete"),
				.timeout_ms = WIPE_TIMEOUT_MS,
				.tick = show_wiping,
				.context = request };
	struct error ignored;

	if (process_check(&find, NULL, err) < 0)
		return error_wrap(err, "cannot empty %s", agent->home);
	/* A directory of the agent's that holds another user's file stays. */
	find.argv = ARGV("find", "/tmp", "/var/tmp", "/dev/shm", "-xdev", "-mindepth", "1", "-uid", uid, "-delete");
	process_check(&find, NULL, &ignored);
	return 0;
}

/* What is mounted there is not the agent's to lose, and would stop the wipe half-way. */
static int check_no_mount(const struct account *agent, struct error *err)
{
	AUTO_FREE char *home = realpath(agent->home, NULL);
	AUTO_FREE char *below = xasprintf("%s/", home ? home : agent->home);
	AUTO_MOUNTS struct mounts mounts = { 0 };

	if (mounts_read(&mounts, err) < 0)
		return -EIO;
	for (size_t i = 0; i < mounts.count; i++)
		if (text_starts(mounts.items[i].path, below))
			return error_set(err, ERROR_REFUSED,
					 "%s is a mount point. Nothing was removed: unmount it first",
					 mounts.items[i].path);
	return 0;
}

static bool would_lose_work(const struct request *request)
{
	return json_array_size(json_object_get(request->result, "unsaved")) > 0 ||
	       json_array_size(json_object_get(request->result, "unchecked")) > 0;
}

static int renew_if_saved(struct request *request, const struct account *agent, struct error *err)
{
	AUTO_STRLIST struct strlist repositories = { 0 };

	if (!json_get_bool(request->arguments, "discard")) {
		if (agent_call(request, agent, look, err) < 0)
			return -EIO;
		if (would_lose_work(request))
			return 0;
	}
	if (wipe_files(request, agent, err) < 0 || agent_call(request, agent, home_renew, err) < 0 ||
	    vault_names(VAULT_REPOS, &repositories, err) < 0)
		return -EIO;
	json_object_set_new(request->result, "reset", json_true());
	json_object_set_new(request->result, "repositories", json_from_strlist(&repositories));
	return 0;
}

int request_reset(struct request *request, struct error *err)
{
	struct account agent;
	struct error ignored;

	if (agent_of_request(request, &agent, err) < 0 || request_lock_box(request, err) < 0 ||
	    agent_check_not_quarantined("reset the home", err) < 0 || check_no_mount(&agent, err) < 0 ||
	    stop_agent(request, &agent, err) < 0)
		return -EIO;

	AUTO_FREE char *linger = xasprintf("/var/lib/systemd/linger/%s", agent.name);
	const int status = renew_if_saved(request, &agent, err);

	if (file_exists(linger))
		control_manager(&agent, "start", &ignored);
	return status;
}
