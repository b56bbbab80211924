/* The self-test, as the laptop asks for it. */
#include "guard/probes/runner.h"
#include "guard/requests.h"

#pragma weak policy_from_json
#pragma weak policy_free

int request_verify(struct request *request, struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	json_t *checks = NULL;

	if (policy_from_json(json_object_get(request->arguments, "policy"), &policy, err) < 0 ||
	    runner_verify(&policy, request->arguments, &checks, err) < 0)
		return -EIO;
	json_object_set_new(request->result, "checks", checks);
	return 0;
}
