#include "setup/output.h"
#include "setup/prompt.h"
#include "setup/verbs/verbs.h"
#include "setup/workday/box.h"
#include "setup/workday/work.h"

static int confirm(const struct command *command, const struct box *box, struct error *err)
{
	if (command_flag(command, "--yes") ||
	    prompt_confirm("End the agent's processes on %s and empty its home, installed tools and logins included?",
			   box->record.name))
		return 0;
	return error_set(err, ERROR_REFUSED, "%s: nothing was changed. Confirm the reset, or give --yes",
			 box->record.name);
}

/* The first look leaves the agent running. The guard looks again once it has stopped, when nothing can change. */
static int renew(const struct command *command, struct box *box, json_t **result, struct error *err)
{
	AUTO_WORK struct work before = { 0 };
	AUTO_WORK struct work after = { 0 };
	const bool discard = command_flag(command, "--discard-work");

	work_inspect(box->remote, &box->record, &before);
	if (work_check_discard(command, &box->record, &before, err) < 0 || confirm(command, box, err) < 0 ||
	    box_ask(box, "reset", json_pack("{s:b}", "discard", discard), result, err) < 0)
		return -EIO;
	if (json_get_bool(*result, "reset"))
		return 0;
	json_to_strlist(json_object_get(*result, "unsaved"), &after.unsaved);
	json_to_strlist(json_object_get(*result, "unchecked"), &after.unchecked);
	if (work_check_discard(command, &box->record, &after, err) == 0)
		return error_set(err, ERROR_PROTOCOL, "%s: the box did not reset the home", box->record.name);
	error_append(err, "The agent's processes have been ended");
	return -EBUSY;
}

static void report(const struct command *command, const struct box *box, const struct strlist *cloned,
		   const struct strlist *failed)
{
	if (command_format_is(command, "json")) {
		output_report(failed->count == 0, json_pack("{s:o, s:o}", "cloned", json_from_strlist(cloned), "failed",
							    json_from_strlist(failed)));
		return;
	}
	output_line("%s: the agent's processes are gone and its home is new", box->record.name);
	for (size_t i = 0; i < cloned->count; i++)
		output_line("  cloned work/%s", cloned->items[i]);
	for (size_t i = 0; i < failed->count; i++)
		output_line("  could not clone work/%s; run \"repo add\" for it again", failed->items[i]);
}

static int run(const struct command *command, struct error *err)
{
	AUTO_BOX struct box box = { 0 };
	AUTO_JSON json_t *result = NULL;
	AUTO_STRLIST struct strlist names = { 0 };
	AUTO_STRLIST struct strlist cloned = { 0 };
	AUTO_STRLIST struct strlist failed = { 0 };

	if (box_open(command->arguments.items[0], true, &box, err) < 0 || box_connect(command, &box, err) < 0 ||
	    renew(command, &box, &result, err) < 0)
		return -EINVAL;
	json_to_strlist(json_object_get(result, "repositories"), &names);
	for (size_t i = 0; i < names.count; i++) {
		const bool done =
			box_ask(&box, "repo", json_pack("{s:s, s:s}", "action", "clone", "name", names.items[i]), NULL,
				err) == 0;

		if (!done)
			output_warning("%s", err->message);
		strlist_add(done ? &cloned : &failed, names.items[i]);
	}
	report(command, &box, &cloned, &failed);
	return failed.count > 0 ? EXIT_UNABLE : EXIT_OK;
}

static const struct option_spec options[] = { WORK_DISCARD_OPTION, { 0 } };

const struct verb verb_reset = {
	.name = "reset",
	.arguments = "BOX",
	.summary = "stop the agent, and give it a clean home and fresh checkouts",
	.example = "reset web1",
	.least = 1,
	.most = 1,
	.options = options,
	.connects = true,
	.run = run,
};
