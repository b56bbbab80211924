#include "setup/converge.h"

#include "common/base/text.h"
#include "setup/output.h"

/* Long enough for a full upgrade; a guard that falls silent is given up on much sooner. */
enum { STEPS_TIMEOUT_S = 3 * 3600, STEPS_MAX_BYTES = 4 << 20 };

struct progress {
	struct record *record;
	struct converge *converge;
};

/* A file that is wholly ours has one entry, its latest. Edits of a shared file add up. */
static void keep_managed(json_t *managed, json_t *entry)
{
	const bool edit = json_object_get(entry, "from") != NULL;

	for (size_t i = 0; i < json_array_size(managed); i++) {
		const json_t *other = json_array_get(managed, i);

		if (json_equal(other, entry))
			return;
		if (!edit && !json_object_get(other, "from") &&
		    text_equal(json_get_string(other, "path"), json_get_string(entry, "path"))) {
			json_array_remove(managed, i);
			break;
		}
	}
	json_array_append(managed, entry);
}

/* A step can run twice in one apply, and is reported once. */
static void keep_step(json_t *steps, const json_t *item)
{
	const char *id = json_get_string(item, "id");
	const char *status = json_get_string(item, "status");
	json_t *step = NULL;

	for (size_t i = 0; i < json_array_size(steps); i++)
		if (text_equal(json_get_string(json_array_get(steps, i), "id"), id))
			step = json_array_get(steps, i);
	if (!step) {
		step = json_pack("{s:s, s:s, s:[], s:[]}", "id", id, "status", status, "changes", "notes");
		json_array_append_new(steps, step);
		json_array_extend(json_object_get(step, "notes"), json_object_get(item, "notes"));
	}
	if (!text_equal(status, "unchanged"))
		json_object_set_new(step, "status", json_string(status));
	json_array_extend(json_object_get(step, "changes"), json_object_get(item, "changes"));
}

static int on_step(void *context, json_t *item, UNUSED struct error *err)
{
	const struct progress *progress = context;
	const json_t *entries = json_object_get(item, "managed");

	for (size_t i = 0; i < json_array_size(entries); i++) {
		json_t *entry = json_array_get(entries, i);

		if (json_object_set_new(entry, "step", json_string(json_get_string(item, "id"))) == 0)
			keep_managed(json_ensure_array(progress->record->json, "managed"), entry);
	}
	if (progress->converge->steps)
		keep_step(progress->converge->steps, item);
	output_detail("%s: %s: %s", progress->record->name, json_get_string(item, "id"),
		      json_get_string(item, "status"));
	if (progress->converge->after_step && !text_equal(json_get_string(item, "status"), "failed"))
		progress->converge->after_step(progress->converge->context, json_get_string(item, "id"));
	return 0;
}

int converge_run(struct remote *remote, struct record *record, struct converge *converge, struct error *err)
{
	AUTO_JSON json_t *result = NULL;
	struct progress progress = { record, converge };
	const struct remote_request request = {
		.op = "steps",
		.arguments = json_pack("{s:o, s:s, s:b}", "policy", policy_to_json(converge->policy), "phase",
				       converge->phase, "dry", converge->dry),
		.on_item = on_step,
		.context = &progress,
		.timeout_s = STEPS_TIMEOUT_S,
		.max_bytes = STEPS_MAX_BYTES,
	};

	/* Steps write what their own version of the guard reads, so that one is always installed. */
	if (converge->only)
		json_object_set_new(request.arguments, "only", json_pack("[s]", "guard.install"));
	for (const char *const *id = converge->only; id && *id; id++)
		json_array_append_new(json_object_get(request.arguments, "only"), json_string(*id));
	if (remote_call(remote, &request, &result, err) < 0)
		return -EIO;
	if (!converge->dry)
		json_object_set_new(record->json, "guard", json_string(remote_guard_digest(remote)));
	converge->armed = json_get_bool(result, "armed");
	converge->reboot_due = json_get_bool(result, "reboot_due");
	return 0;
}
