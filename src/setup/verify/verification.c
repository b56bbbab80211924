#include "setup/verify/verification.h"

#include "common/base/text.h"
#include "common/report/summary.h"
#include "setup/output.h"
#include "setup/ssh/session.h"
#include "setup/verify/inbound.h"
#include "setup/verify/standing.h"

enum { ANSWER_MAX = 2 << 20 };

/* Whatever the box sent, each check has the four members, as printable strings. */
static json_t *clean_checks(const json_t *sent)
{
	json_t *checks = json_array();

	for (size_t i = 0; i < json_array_size(sent); i++) {
		const json_t *check = json_array_get(sent, i);

		json_array_append_new(checks,
				      check_new(json_get_string(check, "id"), check_status_of(check),
						json_get_string(check, "evidence"), json_get_string(check, "fix")));
	}
	return checks;
}

int verification_run(struct remote *remote, struct record *record, json_t **box_report, struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	AUTO_INBOUND struct inbound inbound = { 0 };
	AUTO_JSON json_t *result = NULL;

	if (record_policy(record, &policy, err) < 0)
		return -EINVAL;

	const char *installed = json_get_string(record->json, "guard");
	const bool other_release = !text_equal(installed, remote_guard_digest(remote));
	const struct remote_request request = {
		.op = "verify",
		.arguments = json_pack("{s:o, s:s, s:b, s:b}", "policy", policy_to_json(&policy), "guard", installed,
				       "other_release", other_release, "canary",
				       inbound_begin(&inbound, ssh_get_fd(remote_session(remote)->ssh))),
		.on_item = inbound_knock,
		.context = &inbound,
		.max_bytes = ANSWER_MAX,
	};

	if (remote_call(remote, &request, &result, err) < 0)
		return -EIO;

	AUTO_JSON json_t *checks = clean_checks(json_object_get(result, "checks"));

	/* The laptop's own checks must not make a pass out of nothing. */
	if (json_array_size(checks) == 0)
		return error_set(err, ERROR_PROTOCOL, "the guard reported no checks");
	if (other_release && checks_count(checks, CHECK_FAIL) > 0)
		output_warning("%s was set up by another release, and is judged by this one's rules. Run apply",
			       record->name);
	json_array_append_new(checks, inbound_conclude(&inbound));
	*box_report = json_pack("{s:s, s:O, s:O?}", "name", record->name, "checks", checks, "quarantine",
				json_object_get(result, "quarantine"));
	json_object_update_new(record->json, standing_from_report(*box_report));
	return 0;
}
