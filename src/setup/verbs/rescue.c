#include "common/base/text.h"
#include "setup/output.h"
#include "setup/verbs/verbs.h"
#include "setup/workday/box.h"
#include "setup/workday/landing.h"

enum { DEFAULT_MAX_GB = 20, LARGEST_MAX_GB = 1 << 20 };

static int read_room(const struct command *command, uint64_t *room, struct error *err)
{
	const char *given = command_option(command, "--max-size");
	unsigned long long gigabytes = DEFAULT_MAX_GB;

	if (given && (!text_to_number(given, LARGEST_MAX_GB, &gigabytes) || gigabytes == 0))
		return error_set(err, ERROR_USAGE, "--max-size takes a whole number of gigabytes");
	*room = (uint64_t)gigabytes << 30;
	return 0;
}

static int fetch(const struct command *command, struct box *box, struct landing *landing, json_t **result,
		 struct error *err)
{
	/* The landing's room is the real bound. This one is for a box that sends something else without end. */
	const struct remote_request request = {
		.op = "rescue",
		.arguments =
			json_pack("{s:s, s:b}", "user", box->policy.agent.user, "all", command_flag(command, "--all")),
		.on_item = landing_take,
		.context = landing,
		.timeout_s = -1,
		.max_bytes = landing->room > SIZE_MAX / 2 ? SIZE_MAX : (size_t)landing->room * 2,
	};
	const int status = remote_call(box->remote, &request, result, err);

	landing_finish(landing);
	if (status >= 0)
		return 0;
	error_append(err, "What is in %s is incomplete; the box is unchanged", landing->directory);
	return error_wrap(err, "%s", box->record.name);
}

static void report(const struct command *command, const struct landing *landing, const struct strlist *unsaved)
{
	if (command_format_is(command, "json")) {
		output_report(landing->problems.count == 0,
			      json_pack("{s:o, s:I, s:I, s:o, s:o}", "directory", json_text(landing->directory),
					"files", (json_int_t)landing->files, "bytes", (json_int_t)landing->bytes,
					"unsaved", json_from_strlist(unsaved), "problems",
					json_from_strlist(&landing->problems)));
		return;
	}
	output_line("Copied %zu files (%.1f MB) to %s", landing->files, (double)landing->bytes / (1 << 20),
		    landing->directory);
	for (size_t i = 0; i < unsaved->count; i++)
		output_line("  %s", unsaved->items[i]);
	for (size_t i = 0; i < landing->problems.count; i++)
		output_labelled(TONE_BAD, "Not rescued:", "%s", landing->problems.items[i]);
	output_line("Git's hooks and configuration from the box are set aside as *.from-box. The rest is the agent's");
	output_line("work as it stands: read it before you build or run it.");
}

static int run(const struct command *command, struct error *err)
{
	CLEANUP(landing_free) struct landing landing = LANDING_INIT;
	AUTO_STRLIST struct strlist unsaved = { 0 };
	AUTO_BOX struct box box = { 0 };
	AUTO_JSON json_t *result = NULL;
	uint64_t room = 0;

	if (read_room(command, &room, err) < 0 || box_open(command->arguments.items[0], false, &box, err) < 0 ||
	    landing_open(&landing, command->arguments.items[1], room, err) < 0 || box_connect(command, &box, err) < 0 ||
	    fetch(command, &box, &landing, &result, err) < 0)
		return -EINVAL;
	json_to_strlist(json_object_get(result, "unsaved"), &unsaved);
	json_to_strlist(json_object_get(result, "unread"), &landing.problems);
	report(command, &landing, &unsaved);
	return landing.problems.count > 0 ? EXIT_UNABLE : EXIT_OK;
}

static const struct option_spec options[] = {
	{ "--all", NULL, "also the files that git ignores, and the home's dot files" },
	{ "--max-size", "GB", "stop after this much; 20 by default" },
	{ 0 },
};

const struct verb verb_rescue = {
	.name = "rescue",
	.arguments = "BOX DIR",
	.summary = "bring the agent's work back to the laptop",
	.example = "rescue web1 ~/rescued",
	.least = 2,
	.most = 2,
	.options = options,
	.connects = true,
	.run = run,
};
