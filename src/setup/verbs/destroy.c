#include "common/base/alloc.h"
#include "setup/output.h"
#include "setup/provider/contact.h"
#include "setup/provider/operation.h"
#include "setup/ssh/known_hosts.h"
#include "setup/store/ledger.h"
#include "setup/verbs/verbs.h"
#include "setup/workday/work.h"

static const struct option_spec options[] = {
	{ "--keep-snapshots", NULL, "leave the box's snapshots at the provider" },
	WORK_DISCARD_OPTION,
	HOSTING_DONE_OPTION,
	OPERATION_CANCEL_OPTION,
	HOSTING_TIMEOUT_OPTION,
	{ 0 },
};

static int ask(struct hosting *hosting, const char *what, struct error *err)
{
	/* The record has a policy before the agent can log in. */
	const bool had_agent = json_object_get(hosting->record->json, "policy") != NULL;
	AUTO_REMOTE struct remote *remote = had_agent ? contact_try(hosting) : NULL;

	if (had_agent && contact_check_work(hosting, remote, err) < 0)
		return -EINVAL;
	return contact_confirm_erasing(hosting, what, &remote, err);
}

/* A create that was cut short may have made a server that the record does not know yet. */
static int find_unrecorded(struct hosting *hosting, struct error *err)
{
	if (!operation_is(hosting, "create") || !operation_was_sent(hosting) || !hosting->provider->arrived)
		return 0;
	return hosting->provider->arrived(hosting, err);
}

static int begin(struct hosting *hosting, struct error *err)
{
	const bool keep = command_flag(hosting->command, "--keep-snapshots");
	const size_t snapshots = keep ? 0 : json_array_size(json_object_get(hosting->state, "snapshots"));
	AUTO_FREE char *what = snapshots ? xasprintf("delete the server, its snapshots (%zu) and its record", snapshots)
					 : xstrdup("delete the server and its record");

	if (find_unrecorded(hosting, err) < 0 || ask(hosting, what, err) < 0 || operation_begin(hosting, err) < 0)
		return -EINVAL;
	return json_object_set_new(hosting->operation, "keep_snapshots", json_boolean(keep));
}

/* The provider will give the address to someone else. */
static void forget_host_key(const struct hosting *hosting)
{
	AUTO_ROUTE struct route route = { 0 };
	struct error err = { 0 };

	if (json_object_get(hosting->record->json, "host_key") &&
	    (route_resolve(hosting->command, hosting->record, NULL, NULL, &route, &err) < 0 ||
	     known_hosts_replace(&route, NULL, &err) < 0))
		output_warning("%s", err.message);
}

static void print_remains(const struct hosting *hosting, const struct strlist *billed, json_t *ledger)
{
	if (command_format_is(hosting->command, "json")) {
		output_report(true, json_pack("{s:s, s:o, s:O}", "name", hosting->record->name, "billed",
					      json_from_strlist(billed), "ledger", ledger));
		return;
	}
	output_line("%s is destroyed.", hosting->record->name);
	output_line(billed->count > 0 ? "Still billed:" : "No snapshot or volume of it is still billed.");
	for (size_t i = 0; i < billed->count; i++)
		output_line("  %s", billed->items[i]);
	if (hosting->provider->cloud)
		output_line("An address that you reserved in the panel is billed until you release it there.");
	if (json_array_size(ledger) > 0)
		output_line("These credentials were given to it, and work until you revoke them:");
	ledger_print_revocations(ledger);
}

static int destroy_box(struct hosting *hosting, struct error *err)
{
	AUTO_STRLIST struct strlist billed = { 0 };
	AUTO_JSON json_t *ledger = NULL;
	const int resumes = operation_resumes(hosting, err);

	if (resumes < 0 || ledger_read(hosting->record, &ledger, err) < 0 || (!resumes && begin(hosting, err) < 0))
		return -EINVAL;

	const bool keep = json_get_bool(hosting->operation, "keep_snapshots") ||
			  command_flag(hosting->command, "--keep-snapshots");

	hosting_renew_patience(hosting);
	if (hosting->provider->destroy(hosting, keep, &billed, err) < 0)
		return -EIO;
	forget_host_key(hosting);
	/* The record is the only copy of what is printed here. */
	print_remains(hosting, &billed, ledger);
	fflush(stdout);
	return record_remove(hosting->record, err);
}

static int run(const struct command *command, struct error *err)
{
	return operation_run(command, NULL, destroy_box, err);
}

const struct verb verb_destroy = {
	.name = "destroy",
	.arguments = "BOX",
	.summary = "delete a box's server, snapshots and record",
	.example = "destroy web1",
	.least = 1,
	.most = 1,
	.options = options,
	.connects = true,
	.run = run,
};
