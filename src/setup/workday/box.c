#include "setup/workday/box.h"

#include "setup/converge.h"
#include "setup/output.h"

/* A large clone, or the removal of a large home. A guard that falls silent is given up on much sooner. */
enum { ASK_TIMEOUT_S = 3600 };

void box_free(struct box *box)
{
	remote_closep(&box->remote);
	policy_free(&box->policy);
	record_free(&box->record);
}

int box_open(const char *name, bool lock, struct box *box, struct error *err)
{
	if (record_open(name, &box->record, err) < 0 || (lock && record_lock(&box->record, err) < 0))
		return -EINVAL;
	return record_policy(&box->record, &box->policy, err);
}

int box_connect(const struct command *command, struct box *box, struct error *err)
{
	return remote_open(command, &box->record, &box->remote, err);
}

int box_ask(struct box *box, const char *op, json_t *arguments, json_t **result, struct error *err)
{
	const struct remote_request request = { .op = op, .arguments = arguments, .timeout_s = ASK_TIMEOUT_S };

	json_object_set_new(arguments, "user", json_string(box->policy.agent.user));
	return remote_call(box->remote, &request, result, err) < 0 ? error_wrap(err, "%s", box->record.name) : 0;
}

int box_converge(struct box *box, const char *const *steps, struct error *err)
{
	AUTO_JSON json_t *reports = json_array();
	AUTO_STRLIST struct strlist notes = { 0 };
	struct converge converge = { .policy = &box->policy, .phase = "prepare", .only = steps, .steps = reports };
	struct error ignored;

	if (converge_run(box->remote, &box->record, &converge, err) < 0) {
		record_save(&box->record, &ignored);
		return error_wrap(err, "%s", box->record.name);
	}
	for (size_t i = 0; i < json_array_size(reports); i++)
		json_to_strlist(json_object_get(json_array_get(reports, i), "notes"), &notes);
	for (size_t i = 0; i < notes.count; i++)
		output_warning("%s", notes.items[i]);
	return record_save(&box->record, err);
}
