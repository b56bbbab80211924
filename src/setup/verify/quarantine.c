#include "setup/verify/quarantine.h"

#include "setup/verify/standing.h"

static int call(struct remote *remote, struct record *record, const char *op, const char *reason, json_t **result,
		struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	AUTO_JSON json_t *answer = NULL;

	if (record_policy(record, &policy, err) < 0)
		return -EINVAL;

	const struct remote_request request = {
		.op = op,
		.arguments = json_pack("{s:o, s:o}", "policy", policy_to_json(&policy), "reason", json_text(reason)),
	};

	if (remote_call(remote, &request, &answer, err) < 0)
		return -EIO;

	AUTO_JSON json_t *members = json_pack("{s:O?}", "quarantine", json_object_get(answer, "quarantine"));

	standing_save(record, members);
	if (result)
		*result = TAKE(answer);
	return 0;
}

int quarantine_box(struct remote *remote, struct record *record, const char *reason, json_t **result, struct error *err)
{
	return call(remote, record, "quarantine", reason, result, err);
}

int quarantine_release(struct remote *remote, struct record *record, json_t **result, struct error *err)
{
	return call(remote, record, "release", "", result, err);
}
