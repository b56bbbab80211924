/* A policy that is accepted as JSON is stored and read again without a change. */
#include <stdint.h>

#include "setup/policy/policy_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_JSON json_t *given = json_loadb((const char *)data, size, 0, NULL);
	AUTO_POLICY struct policy first = { 0 };
	AUTO_POLICY struct policy second = { 0 };
	AUTO_STRLIST struct strlist widenings = { 0 };
	struct error err;

	if (policy_from_json(given, &first, &err) < 0)
		return 0;

	AUTO_JSON json_t *stored = policy_to_json(&first);

	if (policy_from_json(stored, &second, &err) < 0)
		abort();

	AUTO_JSON json_t *again = policy_to_json(&second);

	policy_widenings(&first, &second, &widenings);
	if (!json_equal(stored, again) || widenings.count > 0)
		abort();
	return 0;
}
