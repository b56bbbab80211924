#include "setup/output.h"
#include "setup/prompt.h"
#include "setup/store/record.h"
#include "setup/verbs/verbs.h"

static int confirm(const struct command *command, const struct record *record, struct error *err)
{
	if (json_object_get(record->json, "provider"))
		output_warning("the server of %s stays, and is still billed; destroy deletes it", record->name);
	if (command_flag(command, "--yes") ||
	    prompt_confirm("Forget %s, with its baselines and the list of credentials given to it?", record->name))
		return 0;
	return error_set(err, ERROR_REFUSED, "%s was not forgotten%s", record->name,
			 prompt_possible() ? "" : ": its baselines would be lost. Pass --yes if you mean that");
}

static int run(const struct command *command, struct error *err)
{
	AUTO_RECORD struct record record = { 0 };

	if (record_open(command->arguments.items[0], &record, err) < 0 || confirm(command, &record, err) < 0 ||
	    record_lock(&record, err) < 0 || record_remove(&record, err) < 0)
		return -EINVAL;
	if (command_format_is(command, "json"))
		output_report(true, json_pack("{s:s}", "name", record.name));
	else
		output_line("%s is forgotten. The server itself is as it was.", record.name);
	return EXIT_OK;
}

const struct verb verb_forget = {
	.name = "forget",
	.arguments = "BOX",
	.summary = "remove the laptop's record of a box, and leave the server alone",
	.example = "forget web1 --yes",
	.least = 1,
	.most = 1,
	.run = run,
};
