#include "guard/selftest/quarantine.h"

#include <fcntl.h>
#include <syslog.h>
#include <time.h>

#include "common/base/alloc.h"
#include "guard/firewall/inputs.h"
#include "guard/requests.h"
#include "guard/selftest/freezer.h"
#include "guard/selftest/outcome.h"
#include "guard/system/account.h"

json_t *quarantine_state(void)
{
	AUTO_JSON json_t *stored = NULL;
	struct error ignored;

	if (!file_exists(QUARANTINE_PATH))
		return NULL;
	json_read_file(QUARANTINE_PATH, FILE_CONFIG_MAX, &stored, &ignored);
	return json_pack("{s:I, s:s}", "since", json_get_integer(stored, "since"), "reason",
			 json_get_string(stored, "reason"));
}

static int mark(const char *reason, struct error *err)
{
	AUTO_JSON json_t *state = json_pack("{s:i, s:I, s:o}", "format", JSON_FORMAT, "since", (json_int_t)time(NULL),
					    "reason", json_text(reason));

	if (json_write_file(QUARANTINE_PATH, state, 0600, err) == 0)
		return 0;

	/* The agent may have filled the disk, and an empty file needs no room. */
	AUTO_CLOSE int fd = open(QUARANTINE_PATH, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	return fd < 0 ? -EIO : 0;
}

static int freeze(const char *user, bool spare_visitors, struct error *err)
{
	struct account agent;

	if (account_find(user, &agent, err) < 0)
		return -EIO;
	if (!account_is_person(&agent))
		return error_set(err, ERROR_REFUSED, "%s has the uid of a system account, which is not frozen", user);
	return freezer_freeze(agent.uid, spare_visitors, err);
}

int quarantine_begin(const char *user, const char *reason, struct error *err)
{
	const bool again = file_exists(QUARANTINE_PATH);
	struct error ignored;
	/* The network comes first, because a process can be slow to freeze. */
	const int marked = again ? 0 : mark(reason, err);
	const int cut = marked < 0 ? marked : firewall_load(err);
	const int frozen = freeze(user, again, cut < 0 ? &ignored : err);

	if (!again) {
		outcome_log(LOG_ALERT, "%s is quarantined: %s", user, reason);
		process_call(ARGV("systemctl", "start", "--no-block", QUARANTINE_SERVICE), NULL, &ignored);
	}
	return cut < 0 || frozen < 0 ? error_wrap(err, "the quarantine is incomplete") : 0;
}

static int read_agent(const struct request *request, struct policy *policy, struct account *agent, struct error *err)
{
	if (policy_from_json(json_object_get(request->arguments, "policy"), policy, err) < 0)
		return -EINVAL;
	return account_find(policy->agent.user, agent, err);
}

/* It does not wait for the box's lock: an emergency cannot queue behind an upgrade. */
int request_quarantine(struct request *request, struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	const bool changed = !file_exists(QUARANTINE_PATH);
	struct account agent;

	if (read_agent(request, &policy, &agent, err) < 0)
		return -EINVAL;

	const int status = quarantine_begin(agent.name, json_get_string(request->arguments, "reason"), err);

	outcome_post_banner(&policy);
	json_object_update_new(request->result, json_pack("{s:b, s:I, s:o?}", "changed", changed, "processes",
							  (json_int_t)freezer_count(agent.uid, true).frozen,
							  "quarantine", quarantine_state()));
	return status;
}

/* A boot under quarantine did not start the agent's own units. */
static void resume_user_units(const struct account *agent)
{
	AUTO_FREE char *linger = xasprintf("/var/lib/systemd/linger/%s", agent->name);
	AUTO_FREE char *manager = xasprintf("user@%u.service", agent->uid);
	struct error ignored;

	if (file_exists(linger))
		process_call(ARGV("systemctl", "start", "--no-block", manager), NULL, &ignored);
}

/* Without its rules the agent cannot be let go, and with the marker gone nothing would say that it is frozen. */
static int check_releasable(struct error *err)
{
	AUTO_FIREWALL_INPUTS struct firewall_inputs inputs = { 0 };

	if (!file_exists(QUARANTINE_PATH) || inputs_read(&inputs, err) == 0)
		return 0;
	error_append(err, "It stays quarantined. Run apply, then release again");
	return -EINVAL;
}

/* Each part can be repeated, so a release that stopped half-way is completed by the next. */
int request_release(struct request *request, struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	struct account agent;

	if (read_agent(request, &policy, &agent, err) < 0 || request_lock_box(request, err) < 0 ||
	    check_releasable(err) < 0)
		return -EINVAL;

	const size_t frozen = freezer_count(agent.uid, true).frozen;
	const bool changed = file_exists(QUARANTINE_PATH) || frozen > 0;

	if (unlink(QUARANTINE_PATH) < 0 && errno != ENOENT)
		return error_errno(err, "cannot remove " QUARANTINE_PATH);
	if (firewall_load(err) < 0 || freezer_thaw(agent.uid, err) < 0)
		return error_wrap(err, "the release is incomplete");
	resume_user_units(&agent);
	if (changed)
		outcome_log(LOG_NOTICE, "%s is released from quarantine", agent.name);
	outcome_post_banner(&policy);
	json_object_update_new(request->result,
			       json_pack("{s:b, s:I}", "changed", changed, "processes", (json_int_t)frozen));
	json_object_update_new(request->result, outcome_read());
	return 0;
}
