/* The self-test, as the laptop asks for it and as the timer runs it. A failure has the same effects in both. */
#include <stdio.h>
#include <syslog.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/report/summary.h"
#include "guard/commands.h"
#include "guard/names.h"
#include "guard/probes/integrity.h"
#include "guard/probes/runner.h"
#include "guard/requests.h"
#include "guard/selftest/canary.h"
#include "guard/selftest/freezer.h"
#include "guard/selftest/outcome.h"
#include "guard/selftest/quarantine.h"
#include "guard/selftest/schedule.h"

/* A run during which the quarantine began or ended has expected the wrong things. */
static int run_checks(const struct policy *policy, const json_t *arguments, json_t **checks, struct error *err)
{
	const bool quarantined = file_exists(QUARANTINE_PATH);
	const int status = runner_verify(policy, arguments, checks, err);

	if (status < 0 || quarantined == file_exists(QUARANTINE_PATH))
		return status;
	json_decref(TAKE(*checks));
	return runner_verify(policy, arguments, checks, err);
}

static bool calls_for_quarantine(const struct policy *policy, const json_t *checks)
{
	return policy->verify.on_failure == ON_FAILURE_QUARANTINE && checks_count(checks, CHECK_FAIL) > 0 &&
	       !file_exists(QUARANTINE_PATH);
}

static void act_on(const struct policy *policy, const json_t *checks)
{
	AUTO_JSON json_t *summary = summary_new(checks);
	AUTO_FREE char *ids = summary_problem_ids(summary, ", ");
	AUTO_FREE char *reason = xasprintf("the self-test failed: %s", ids);
	struct error err = { 0 };

	if (calls_for_quarantine(policy, checks) && quarantine_begin(policy->agent.user, reason, &err) < 0)
		outcome_log(LOG_ALERT, "%s", err.message);
	outcome_record(summary);
	outcome_post_banner(policy);
	if (summary_verdict(summary) == CHECK_FAIL)
		outcome_notify(policy, summary);
}

/* A healthy box that was healthy before is left exactly as it was. */
static bool is_news(const json_t *checks)
{
	AUTO_JSON json_t *stored = outcome_read();
	const json_t *last = json_object_get(stored, "last");

	return checks_exit_status(checks) != EXIT_OK || (last && summary_verdict(last) != CHECK_PASS);
}

/* True if the box rightly runs another release than this one, whose rules and units may differ from ours. */
static bool runs_other_release(const json_t *arguments, const json_t *checks)
{
	for (size_t i = 0; json_get_bool(arguments, "other_release") && i < json_array_size(checks); i++)
		if (text_equal(json_get_string(json_array_get(checks, i), "id"), "guard.binary"))
			return check_status_of(json_array_get(checks, i)) == CHECK_PASS;
	return false;
}

static int conclude(struct request *request, const struct policy *policy, json_t **checks, struct error *err)
{
	struct error ignored;

	if (runs_other_release(request->arguments, *checks)) {
		if (is_news(*checks))
			process_call(ARGV("systemctl", "start", "--no-block", SELFTEST_SERVICE), NULL, &ignored);
		return 0;
	}
	/* What was seen may be another run's half-made change, which is no reason to stop the agent. */
	if (calls_for_quarantine(policy, *checks)) {
		json_decref(TAKE(*checks));
		if (request_lock_box(request, err) < 0 || run_checks(policy, request->arguments, checks, err) < 0)
			return -EIO;
	}
	if (is_news(*checks))
		act_on(policy, *checks);
	return 0;
}

/*
 * {"policy","guard","other_release","canary"} is answered with {"checks","quarantine"}, after the item of
 * canary.h if asked.
 */
int request_verify(struct request *request, struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	AUTO_JSON json_t *checks = NULL;

	if (policy_from_json(json_object_get(request->arguments, "policy"), &policy, err) < 0)
		return -EINVAL;
	if (json_get_bool(request->arguments, "canary"))
		request_item(request, canary_start(&policy));
	if (run_checks(&policy, request->arguments, &checks, err) < 0 || conclude(request, &policy, &checks, err) < 0)
		return -EIO;
	json_object_update_new(request->result,
			       json_pack("{s:O, s:o?}", "checks", checks, "quarantine", quarantine_state()));
	return 0;
}

/* {"policy"} is answered with {"last","last_failure","timer","quarantine"}. */
int request_selftest_status(struct request *request, struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };

	if (policy_from_json(json_object_get(request->arguments, "policy"), &policy, err) < 0)
		return -EINVAL;
	json_object_update_new(request->result, outcome_read());
	json_object_update_new(request->result, json_pack("{s:o, s:o?}", "timer", schedule_check(policy.verify.every),
							  "quarantine", quarantine_state()));
	return 0;
}

/* A service of the agent's may have started since, at boot for example. */
static void keep_quarantine(const struct policy *policy)
{
	struct account agent;
	struct error err = { 0 };

	if (file_exists(QUARANTINE_PATH) && account_find(policy->agent.user, &agent, &err) == 0 &&
	    account_is_person(&agent) && freezer_freeze(agent.uid, true, &err) < 0)
		outcome_log(LOG_ALERT, "%s", err.message);
}

/* A run that cannot be made is a result too, or the box would go on showing its last pass. */
static json_t *scheduled_checks(struct policy *policy)
{
	json_t *checks = NULL;
	struct error err = { 0 };

	/* The lock keeps a half-applied box from being judged. */
	if (request_lock_box(&(struct request){ .output = -1 }, &err) < 0)
		return json_pack("[o]", check_new(SCHEDULE_CHECK_ID, CHECK_UNKNOWN, err.message, SCHEDULE_FIX));
	if (integrity_stored_policy(policy, NULL, &err) < 0)
		return json_pack("[o]", check_new("guard.policy", CHECK_FAIL, err.message, "Run apply."));
	keep_quarantine(policy);
	if (run_checks(policy, NULL, &checks, &err) < 0)
		return json_pack("[o]", check_new(SCHEDULE_CHECK_ID, CHECK_UNKNOWN, err.message, SCHEDULE_FIX));
	return checks;
}

int command_selftest(int argc, UNUSED char **argv, struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };

	if (argc > 0 || geteuid() != 0)
		return error_set(err, ERROR_USAGE, "selftest takes no arguments, and must run as root");

	AUTO_JSON json_t *checks = scheduled_checks(&policy);

	schedule_beat();
	act_on(&policy, checks);
	for (size_t i = 0; i < json_array_size(checks); i++) {
		const json_t *check = json_array_get(checks, i);

		printf("%-8s %s: %s\n", json_get_string(check, "status"), json_get_string(check, "id"),
		       json_get_string(check, "evidence"));
	}
	return (int)checks_exit_status(checks);
}
