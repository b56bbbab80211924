/* The box's own copy of its policy, for the self-test. It is private: verify.command may hold a token. */
#include "common/base/digest.h"
#include "guard/names.h"
#include "guard/steps/steps.h"

static int converge(struct step_run *run, struct error *err)
{
	char guard[DIGEST_HEX_SIZE];

	if (digest_file("/proc/self/exe", guard, err) < 0)
		return -EIO;

	AUTO_JSON json_t *stored = json_pack("{s:i, s:o, s:s}", "format", JSON_FORMAT, "policy",
					     policy_to_json(run->policy), "guard", guard);
	AUTO_FREE char *text = json_file_text(stored);

	return step_file(run, POLICY_PATH, text, ROOT_MODE(0600), err);
}

const struct step step_policy_store = { "policy.store", PHASE_PREPARE, converge };
