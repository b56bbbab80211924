#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/policy/public_key.h"
#include "common/policy/secret_form.h"
#include "setup/egress/overlay.h"
#include "setup/output.h"
#include "setup/prompt.h"
#include "setup/store/ledger.h"
#include "setup/verbs/verbs.h"
#include "setup/workday/box.h"
#include "setup/workday/forge.h"

struct addition {
	struct forge_url url;
	const char *name; /* of the checkout */
	char *page;
	char *public_key;
};

static void addition_free(struct addition *addition)
{
	forge_url_free(&addition->url);
	free(addition->page);
	free(addition->public_key);
}

static int read_addition(const struct command *command, struct addition *addition, struct error *err)
{
	if (forge_url_parse(command->arguments.items[2], &addition->url, err) < 0)
		return -EINVAL;

	const char *slash = strrchr(addition->url.path, '/');
	const char *given = command_option(command, "--dir");

	addition->name = slash ? slash + 1 : addition->url.path;
	if (given)
		addition->name = given;
	addition->page = forge_key_page(&addition->url);
	if (!secret_directory_valid(addition->name))
		return error_set(err, ERROR_USAGE, "\"%s\" cannot be a directory of ~/work. Name one with --dir",
				 addition->name);
	return 0;
}

/* The private half is made on the box and never leaves it. */
static int make_key(struct box *box, struct addition *addition, const struct strlist *host_keys, struct error *err)
{
	AUTO_FREE char *host = forge_known_as(&addition->url.host);
	AUTO_PUBLIC_KEY struct public_key key = { 0 };
	AUTO_JSON json_t *result = NULL;

	if (box_ask(box, "repo",
		    json_pack("{s:s, s:s, s:s, s:s, s:o}", "action", "add", "name", addition->name, "url",
			      addition->url.url, "host", host, "host_keys", json_from_strlist(host_keys)),
		    &result, err) < 0)
		return -EIO;
	if (public_key_parse(json_get_string(result, "public_key"), &key, err) < 0)
		return error_set(err, ERROR_PROTOCOL, "%s: the box sent no public key", box->record.name);
	addition->public_key = xasprintf("%s %s agentbox-%s", key.type, key.base64, box->record.name);

	AUTO_FREE char *name = xasprintf("work/%s", addition->name);

	return ledger_add(&box->record,
			  &(struct ledger_entry){ LEDGER_DEPLOY_KEY, name, key.fingerprint, addition->page }, err);
}

static int try_clone(struct box *box, const struct addition *addition, struct error *err)
{
	return box_ask(box, "repo", json_pack("{s:s, s:s}", "action", "clone", "name", addition->name), NULL, err);
}

static int clone_or_wait(const struct command *command, struct box *box, const struct addition *addition,
			 struct error *err)
{
	const bool text = command_format_is(command, "text");

	if (text) {
		output_line("Register this deploy key, with write access, at %s:", addition->page);
		output_line("%s", addition->public_key);
	}
	while (try_clone(box, addition, err) < 0) {
		if (err->code != ERROR_SYSTEM)
			return -EIO;
		if (!strstr(err->message, "Permission denied"))
			output_warning("%s", err->message);
		if (!text || !prompt_confirm("The forge does not accept the key yet. Try again?"))
			return 0;
	}
	return 1;
}

static int add(const struct command *command, struct box *box, struct error *err)
{
	CLEANUP(addition_free) struct addition addition = { 0 };
	AUTO_STRLIST struct strlist host_keys = { 0 };

	if (read_addition(command, &addition, err) < 0)
		return -EINVAL;

	AUTO_FREE char *entry = egress_entry_format(&addition.url.host);

	if (box_connect(command, box, err) < 0 ||
	    forge_pin(command, &box->record, &addition.url.host, &host_keys, err) < 0 ||
	    record_save(&box->record, err) < 0 || make_key(box, &addition, &host_keys, err) < 0 ||
	    overlay_allow(box->remote, &box->record, entry, err) < 0)
		return -EIO;

	const int cloned = clone_or_wait(command, box, &addition, err);

	if (cloned < 0)
		return cloned;
	if (command_format_is(command, "json"))
		output_report(cloned, json_pack("{s:s, s:s, s:s, s:s, s:b}", "name", addition.name, "url",
						addition.url.url, "public_key", addition.public_key, "register",
						addition.page, "cloned", cloned));
	else if (cloned)
		output_line("Cloned into work/%s. The agent can push while the laptop is closed.", addition.name);
	if (!cloned)
		output_warning("not cloned yet. Register the key, and run the same command again");
	return cloned ? EXIT_OK : EXIT_UNABLE;
}

static int withdraw(const struct command *command, struct box *box, struct error *err)
{
	const char *name = command->arguments.items[2];
	AUTO_FREE char *entry = xasprintf("work/%s", name);

	if (!secret_directory_valid(name))
		return error_set(err, ERROR_USAGE, "repo remove takes a name that repo list shows");
	if (box_connect(command, box, err) < 0 ||
	    box_ask(box, "repo", json_pack("{s:s, s:s}", "action", "remove", "name", name), NULL, err) < 0 ||
	    ledger_note_removed(&box->record, entry, err) < 0)
		return -EIO;
	if (command_format_is(command, "json"))
		output_report(true, json_pack("{s:s}", "name", name));
	else
		output_line("The key is off the box; %s stays. Delete the key at the forge too.", entry);
	return EXIT_OK;
}

static int list(const struct command *command, struct box *box, struct error *err)
{
	AUTO_JSON json_t *result = NULL;
	const json_t *repository = NULL;
	size_t i = 0;

	if (box_connect(command, box, err) < 0 ||
	    box_ask(box, "repo", json_pack("{s:s}", "action", "list"), &result, err) < 0)
		return -EIO;
	if (command_format_is(command, "json"))
		output_report(true, json_pack("{s:O?}", "repositories", json_object_get(result, "repositories")));
	else
		json_array_foreach(json_object_get(result, "repositories"), i, repository)
			output_line("%-20s %s", json_get_string(repository, "name"),
				    json_get_string(repository, "url"));
	return EXIT_OK;
}

static int run(const struct command *command, struct error *err)
{
	static const struct {
		const char *name;
		size_t words;
		int (*run)(const struct command *command, struct box *box, struct error *err);
	} actions[] = { { "add", 3, add }, { "remove", 3, withdraw }, { "list", 2, list } };
	AUTO_BOX struct box box = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++) {
		if (!text_equal(command->arguments.items[0], actions[i].name) ||
		    command->arguments.count != actions[i].words)
			continue;
		if (box_open(command->arguments.items[1], actions[i].run != list, &box, err) < 0)
			return -EINVAL;
		return actions[i].run(command, &box, err);
	}
	return error_set(err, ERROR_USAGE, "repo takes add BOX URL, remove BOX NAME, or list BOX");
}

static const struct option_spec options[] = {
	{ "--dir", "NAME", "clone into ~/work/NAME; the repository's name by default" },
	{ "--forge-key", "SHA256:...", "accept and pin the forge's host key with this fingerprint" },
	{ 0 },
};

const struct verb verb_repo = {
	.name = "repo",
	.arguments = "add BOX URL | remove BOX NAME | list BOX",
	.summary = "give the box a deploy key for one repository, and clone it",
	.example = "repo add web1 git@github.com:me/app.git",
	.least = 2,
	.most = 3,
	.options = options,
	.connects = true,
	.run = run,
};
