/* policy check and policy show. Both read a policy exactly as apply does. */
#include "common/base/text.h"
#include "setup/output.h"
#include "setup/policy/policy_file.h"
#include "setup/verbs/verbs.h"

static void print_json(const struct policy *policy, bool whole, const struct strlist *warnings)
{
	AUTO_STRLIST struct strlist publishing = { 0 };
	json_t *body = json_pack("{s:o}", "warnings", json_from_strlist(warnings));

	if (whole) {
		policy_publishing_presets(policy, &publishing);
		json_object_set_new(body, "policy", policy_to_json(policy));
		json_object_set_new(body, "publishing_presets", json_from_strlist(&publishing));
	}
	output_report(true, body);
}

static void print_policy(const struct policy *policy)
{
	AUTO_STRLIST struct strlist lines = { 0 };

	policy_lines(policy, &lines);
	for (size_t i = 0; i < lines.count; i++)
		output_line("%s", lines.items[i]);
}

static int run(const struct command *command, struct error *err)
{
	const char *action = command->arguments.items[0];
	const char *name = command->arguments.items[1];
	const bool show = text_equal(action, "show");
	AUTO_POLICY struct policy policy = { 0 };
	AUTO_STRLIST struct strlist warnings = { 0 };

	if (!show && (!text_equal(action, "check") || !name))
		return error_set(err, ERROR_USAGE, "policy takes check FILE, or show [FILE|NAME]");
	if (policy_read(name, &policy, &warnings, err) < 0)
		return -EINVAL;
	if (show)
		policy_ask_npm(&policy, &warnings);
	for (size_t i = 0; i < warnings.count; i++)
		output_warning("%s", warnings.items[i]);
	if (command_format_is(command, "json"))
		print_json(&policy, show, &warnings);
	else if (show)
		print_policy(&policy);
	else
		output_line("%s is a valid policy", name);
	return EXIT_OK;
}

const struct verb verb_policy = {
	.name = "policy",
	.arguments = "check FILE | show [FILE|NAME]",
	.summary = "validate a policy, or print it with its defaults and presets",
	.example = "policy show default >my.conf",
	.least = 1,
	.most = 2,
	.run = run,
};
