#include "setup/verify/standing.h"

#include <time.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/report/summary.h"
#include "setup/output.h"
#include "setup/ssh/remote.h"

enum { ANSWER_MAX = 2 << 20 };

json_t *standing_from_report(const json_t *box_report)
{
	/* What the box said of itself earlier is out of date now, whatever its clock makes of it. */
	return json_pack("{s:o, s:{}, s:O?}", "verified", summary_new(json_object_get(box_report, "checks")),
			 "selftest", "quarantine", json_object_get(box_report, "quarantine"));
}

void standing_save(struct record *record, json_t *members)
{
	struct error err = { 0 };
	const bool locked = record_lock(record, &err) == 0;

	json_object_update(record->json, members);
	if (!locked || record_save(record, &err) < 0)
		output_warning("%s: the result was not recorded: %s", record->name, err.message);
}

int standing_fetch(const struct command *command, struct record *record, json_t **members, struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	AUTO_REMOTE struct remote *remote = NULL;
	AUTO_JSON json_t *result = NULL;

	if (record_policy(record, &policy, err) < 0 || remote_open(command, record, &remote, err) < 0)
		return -EIO;

	const struct remote_request request = { .op = "selftest-status",
						.arguments = json_pack("{s:o}", "policy", policy_to_json(&policy)),
						.max_bytes = ANSWER_MAX };

	if (remote_call(remote, &request, &result, err) < 0)
		return -EIO;
	*members = json_pack("{s:{s:O*, s:O*, s:O?}, s:O?}", "selftest", "last", json_object_get(result, "last"),
			     "last_failure", json_object_get(result, "last_failure"), "timer",
			     json_object_get(result, "timer"), "quarantine", json_object_get(result, "quarantine"));
	return 0;
}

/* The box's own runs cannot see these, so only another verify can clear them. */
static bool is_laptops(const json_t *check)
{
	const char *id = json_get_string(check, "id");

	return text_starts(id, "inbound.") || text_ends(id, "_login") || text_equal(id, "guard.policy");
}

static void add_problem(json_t *summary, json_t *check)
{
	json_t *problems = json_ensure_array(summary, "problems");

	for (size_t i = 0; i < json_array_size(problems); i++)
		if (text_equal(json_get_string(json_array_get(problems, i), "id"), json_get_string(check, "id")))
			return;
	json_array_append(problems, check);
	if (summary_verdict(summary) != CHECK_FAIL)
		json_object_set_new(summary, "verdict", json_string(check_status_name(check_status_of(check))));
}

json_t *standing_latest(const json_t *record)
{
	const json_t *verified = json_object_get(record, "verified");
	const json_t *own = json_object_get(json_object_get(record, "selftest"), "last");
	json_t *timer = json_object_get(json_object_get(record, "selftest"), "timer");
	const json_t *problems = json_object_get(verified, "problems");
	/* A passing verify replaces a failure on the box, so one that is still there is news, whatever the clocks say.
	 */
	const bool own_is_news =
		json_is_object(own) && (summary_verdict(own) != CHECK_PASS ||
					json_get_integer(own, "time") > json_get_integer(verified, "time"));

	if (!own_is_news && !json_is_object(verified))
		return NULL;

	json_t *latest = json_deep_copy(own_is_news ? own : verified);

	for (size_t i = 0; i < json_array_size(problems); i++)
		if (is_laptops(json_array_get(problems, i)))
			add_problem(latest, json_array_get(problems, i));
	if (timer && check_status_of(timer) != CHECK_PASS)
		add_problem(latest, timer);
	return latest;
}

json_t *standing_describe(const struct record *record)
{
	const json_t *route = json_object_get(record->json, "route");
	const json_t *policy = json_object_get(record->json, "policy");
	json_t *quarantine = json_object_get(record->json, "quarantine");

	return json_pack("{s:s, s:s, s:I, s:s, s:s, s:s, s:s, s:O?, s:o?, s:O?}", "name", record->name, "host",
			 json_get_string(route, "host"), "port", json_get_integer(route, "port"), "admin",
			 json_get_string(record->json, "admin"), "agent",
			 json_get_string(json_object_get(policy, "agent"), "user"), "system",
			 json_get_string(record->json, "system"), "mode",
			 json_get_string(json_object_get(policy, "egress"), "mode"), "applied",
			 json_object_get(record->json, "applied"), "selftest", standing_latest(record->json),
			 "quarantine", json_is_object(quarantine) ? quarantine : NULL);
}

static char *age_of(json_int_t when)
{
	static const struct {
		const char *name;
		json_int_t seconds;
	} units[] = { { "day", 86400 }, { "hour", 3600 }, { "minute", 60 } };
	const json_int_t age = when > 0 ? (json_int_t)time(NULL) - when : 0;

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (age >= units[i].seconds)
			return xasprintf("%lld %s%s ago", age / units[i].seconds, units[i].name,
					 age / units[i].seconds == 1 ? "" : "s");
	return xstrdup("just now");
}

char *standing_words(const json_t *summary)
{
	if (!json_is_object(summary))
		return xstrdup("never run");

	AUTO_FREE char *age = age_of(json_get_integer(summary, "time"));
	AUTO_FREE char *ids = summary_problem_ids(summary, ", ");

	if (summary_verdict(summary) == CHECK_PASS)
		return xasprintf("passed %s", age);
	return xasprintf("%s %s: %s", summary_verdict(summary) == CHECK_FAIL ? "FAILED" : "could not tell", age, ids);
}
