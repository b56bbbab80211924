#include "setup/baseline/inquiry.h"

#include <string.h>

#include "setup/baseline/explain.h"

/* A request is one line, and those are capped. */
enum { BATCH_BYTES = 512 << 10, NAMES_MAX = 200, PACKAGES_MAX = 10000, INQUIRY_SECONDS = 1800 };

struct batch {
	struct explainer *explainer;
	size_t next; /* the change that the next item is about, or one before it */
	size_t end;
};

static bool needs_evidence(const struct change *change)
{
	return change->kind == FACT_FILE && !change->explained;
}

static int take_evidence(void *context, json_t *item, struct error *err)
{
	struct batch *batch = context;
	struct change *changes = batch->explainer->drift->changes;

	while (batch->next < batch->end && !needs_evidence(&changes[batch->next]))
		batch->next++;
	if (batch->next == batch->end)
		return error_set(err, ERROR_PROTOCOL, "the box explained more files than it was asked about");
	explain_package_file(batch->explainer, &changes[batch->next++], item);
	return 0;
}

static int ask_about_files(struct remote *remote, struct explainer *explainer, json_t *packages, struct error *err)
{
	const struct drift *drift = explainer->drift;

	for (struct batch batch = { .explainer = explainer }; batch.end < drift->count;) {
		json_t *paths = json_array();
		size_t bytes = 0;

		for (batch.next = batch.end; batch.end < drift->count && bytes < BATCH_BYTES; batch.end++) {
			if (!needs_evidence(&drift->changes[batch.end]))
				continue;
			json_array_append_new(paths, json_text(drift->changes[batch.end].subject));
			bytes += strlen(drift->changes[batch.end].subject);
		}

		const struct remote_request request = {
			.op = "explain",
			.arguments = json_pack("{s:O, s:o}", "packages", packages, "paths", paths),
			.on_item = take_evidence,
			.context = &batch,
			.timeout_s = INQUIRY_SECONDS,
		};

		if (remote_call(remote, &request, NULL, err) < 0)
			return -EIO;
	}
	return 0;
}

static void list_changed(const struct drift *drift, json_t *packages, json_t *names)
{
	for (size_t i = 0; i < drift->count; i++) {
		const struct change *change = &drift->changes[i];

		if (change->kind <= FACT_GROUP && !change->before && json_array_size(names) < NAMES_MAX)
			json_array_append_new(names, json_text(change->subject));
		if (change->kind == FACT_PACKAGE && json_object_size(packages) < PACKAGES_MAX) {
			AUTO_FREE char *version = fact_get(change->before, "version");

			json_object_set_new(packages, change->subject, json_text(version));
		}
	}
}

static int ask_about_packages(struct remote *remote, json_t *packages, json_t *names, json_t **answer,
			      struct error *err)
{
	const struct remote_request request = {
		.op = "explain",
		.arguments = json_pack("{s:O, s:O}", "packages", packages, "names", names),
	};

	return remote_call(remote, &request, answer, err);
}

int inquiry_run(struct remote *remote, const struct record *record, bool renewed, struct drift *drift,
		struct error *err)
{
	AUTO_JSON json_t *packages = json_object();
	AUTO_JSON json_t *names = json_array();
	AUTO_JSON json_t *answer = NULL;
	struct explainer explainer = { .drift = drift,
				       .managed = json_object_get(record->json, "managed"),
				       .renewed = renewed,
				       .accounts_scripted = true };

	explain_managed_files(&explainer);
	list_changed(drift, packages, names);
	if (json_object_size(packages) > 0) {
		if (ask_about_packages(remote, packages, names, &answer, err) < 0)
			return -EIO;
		explainer.packages = answer;
		explain_packages(&explainer);
		if (ask_about_files(remote, &explainer, packages, err) < 0)
			return -EIO;
	}
	explain_consequences(&explainer);
	return 0;
}
