#include "setup/verify/verification.h"

#include "common/report/check.h"

#pragma weak record_policy
#pragma weak policy_to_json
#pragma weak policy_free
#pragma weak remote_call

int verification_run(struct remote *remote, struct record *record, UNUSED bool logins, json_t **box_report,
		     struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	AUTO_JSON json_t *result = NULL;

	if (record_policy(record, &policy, err) < 0)
		return -EINVAL;

	const struct remote_request request = {
		.op = "verify",
		.arguments = json_pack("{s:o, s:s}", "policy", policy_to_json(&policy), "guard",
				       json_get_string(record->json, "guard")),
	};

	if (remote_call(remote, &request, &result, err) < 0)
		return -EIO;
	*box_report = json_pack("{s:s, s:O}", "name", record->name, "checks", json_ensure_array(result, "checks"));
	return 0;
}
