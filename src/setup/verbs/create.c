#include "common/base/alloc.h"
#include "common/base/text.h"
#include "setup/apply/apply.h"
#include "setup/output.h"
#include "setup/policy/policy_file.h"
#include "setup/provider/contact.h"
#include "setup/provider/first_boot.h"
#include "setup/provider/login_key.h"
#include "setup/provider/operation.h"
#include "setup/verbs/verbs.h"

/* The first FIRST_COMMON_OPTION of these belong to one provider or another. */
enum { FIRST_COMMON_OPTION = 7 };

static const struct option_spec options[] = {
	{ "--image", "IMAGE", "the system to install: a cloud's name for it, or for local a file" },
	{ "--size", "TYPE", "a cloud's name for the kind of server" },
	{ "--region", "REGION", "a cloud's name for the place" },
	{ "--memory", "MB", "for local; 2048" },
	{ "--cpus", "N", "for local; 2" },
	{ "--disk", "GB", "for local; 20" },
	{ "--address", "HOST[:PORT]", "for manual: where the server that you made is" },
	{ "--provider", "NAME", "hetzner, digitalocean, local or manual" },
	{ "--policy", "FILE|NAME", "the policy to apply" },
	HOSTING_TIMEOUT_OPTION,
	{ 0 },
};

static int check_options(const struct hosting *hosting, struct error *err)
{
	AUTO_STRLIST struct strlist taken = { 0 };

	strlist_extend(&taken, hosting->provider->options);
	for (size_t i = 0; i < FIRST_COMMON_OPTION; i++)
		if (command_flag(hosting->command, options[i].name) && !strlist_has(&taken, options[i].name))
			return error_set(err, ERROR_USAGE, "the %s provider does not take %s", hosting->provider->name,
					 options[i].name);
	return 0;
}

/* All that can be wrong with the command is found here, before anything is ordered. */
static int plan(struct hosting *hosting, struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	AUTO_ROUTE struct route route = { 0 };
	AUTO_STRLIST struct strlist keys = { 0 };
	AUTO_FREE char *key = NULL;

	/* The server has no address yet, so its key is the one that ssh offers to any host. */
	if (policy_load(command_option(hosting->command, "--policy"), &policy, err) < 0 ||
	    route_resolve(hosting->command, NULL, "new-box.invalid", "root", &route, err) < 0 ||
	    login_key_first(&route, &key, err) < 0 || operation_begin(hosting, err) < 0)
		return -EINVAL;
	strlist_add(&keys, key);
	/* A second try keeps the tag, by which a server from the first would still be found. */
	if (!json_object_get(hosting->state, "tag"))
		json_object_set(hosting->state, "tag", json_object_get(hosting->operation, "token"));
	json_object_set_new(hosting->operation, "policy", policy_to_json(&policy));
	json_object_set_new(hosting->operation, "route", route_to_json(&route));
	if ((hosting->provider->plan && hosting->provider->plan(hosting, err) < 0) ||
	    first_boot_make(hosting, &keys, err) < 0)
		return -EINVAL;
	json_object_set(hosting->state, "first_host_key",
			json_array_get(json_object_get(hosting->operation, "host_keys"), 0));
	return 0;
}

/* The ssh options are those of the run that ordered the server, with this run's on top. */
static int record_route(struct hosting *hosting, struct error *err)
{
	const struct record planned = { .name = hosting->record->name, .json = hosting->operation };
	const char *address = json_get_string(hosting->state, "address");
	const json_int_t port = json_get_integer(hosting->state, "port");
	AUTO_FREE char *destination = port ? xasprintf("%s:%lld", address, port) : xstrdup(address);
	AUTO_ROUTE struct route route = { 0 };

	if (route_resolve(hosting->command, &planned, destination, "root", &route, err) < 0)
		return -EINVAL;
	json_object_set_new(hosting->record->json, "route", route_to_json(&route));
	return record_save(hosting->record, err);
}

static int make_server(struct hosting *hosting, struct error *err)
{
	AUTO_FIRST_BOOT struct first_boot boot = { 0 };
	AUTO_REMOTE struct remote *remote = NULL;

	if (first_boot_load(hosting, &boot, err) < 0 || hosting->provider->create(hosting, &boot, err) < 0 ||
	    hosting_start(hosting, err) < 0 || record_route(hosting, err) < 0 ||
	    contact_await(hosting, &(struct contact){ .command = hosting->command, .user = "root" }, &remote, err) < 0)
		return -EIO;
	output_progress("%s: replacing the host key that it was created with", hosting->record->name);
	return contact_renew(hosting, remote, err);
}

static int choose_policy(const struct hosting *hosting, bool planned_now, struct policy *policy, struct error *err)
{
	const char *given = command_option(hosting->command, "--policy");

	if (given && !planned_now)
		return policy_load(given, policy, err);
	return policy_from_json(
		json_object_get(hosting->operation ? hosting->operation : hosting->record->json, "policy"), policy,
		err);
}

static int finish(struct hosting *hosting, bool planned_now, struct error *err)
{
	CLEANUP(command_free) struct command later = { 0 };
	AUTO_POLICY struct policy policy = { 0 };
	AUTO_JSON json_t *report = NULL;
	const bool made = !hosting->operation || json_get_bool(hosting->operation, "renewed");

	if (choose_policy(hosting, planned_now, &policy, err) < 0 ||
	    (made ? contact_await(hosting, &(struct contact){ .command = hosting->command }, NULL, err)
		  : make_server(hosting, err)) < 0)
		return -EINVAL;
	contact_later_command(hosting->command, &(struct strlist){ 0 }, &later);

	const int status =
		contact_apply(hosting, &(struct contact){ .command = &later, .user = "root" }, &policy, &report, err);

	if (status < 0 || operation_end(hosting, err) < 0)
		return -EIO;
	apply_print(hosting->command, hosting->record, report, status);
	return status;
}

/* A name is kept only for a server that exists or may exist. */
static int create_anew(struct hosting *hosting, struct error *err)
{
	struct error ignored;
	const int status = plan(hosting, err) < 0 ? -EINVAL : finish(hosting, true, err);

	if (status < 0 && !operation_was_sent(hosting) && !json_object_get(hosting->record->json, "route"))
		record_remove(hosting->record, &ignored);
	return status;
}

static int create(struct hosting *hosting, bool recorded, struct error *err)
{
	if (check_options(hosting, err) < 0 || operation_check_none(hosting, err) < 0)
		return -EINVAL;
	if (recorded && !operation_is(hosting, "create")) {
		output_progress("%s: the server exists already", hosting->record->name);
		hosting->operation = NULL;
		return finish(hosting, false, err);
	}

	const int resumes = operation_resumes(hosting, err);

	if (resumes == 0 && recorded && !command_flag(hosting->command, "--provider"))
		return error_set(err, ERROR_USAGE, "no server was made. Run create again with all its options");
	if (resumes < 0)
		return resumes;
	return resumes ? finish(hosting, false, err) : create_anew(hosting, err);
}

/* Run again, create goes on with the box that it made; it never adopts another. */
static int choose_provider(const struct command *command, const struct record *record, const struct provider **provider,
			   struct error *err)
{
	const json_t *state = json_object_get(record->json, "provider");
	const char *given = command_option(command, "--provider");

	if (!record->stored)
		return provider_find(given, provider, err);
	if (!json_object_get(state, "tag") || (given && !text_equal(given, json_get_string(state, "name"))))
		return error_set(err, ERROR_USAGE, "another box has the name %s. Choose a new one", record->name);
	return 0;
}

static int run(const struct command *command, struct error *err)
{
	AUTO_RECORD struct record record = { 0 };
	AUTO_HOSTING struct hosting hosting = { 0 };
	const struct provider *provider = NULL;

	if (record_new(command->arguments.items[0], &record, err) < 0 || record_lock(&record, err) < 0 ||
	    choose_provider(command, &record, &provider, err) < 0 ||
	    hosting_open(&hosting, provider, command, &record, err) < 0)
		return -EINVAL;

	const int status = create(&hosting, record.stored, err);

	return status < 0 ? operation_failed(&hosting, err) : status;
}

const struct verb verb_create = {
	.name = "create",
	.arguments = "NAME",
	.summary = "make a server at a provider, and apply to it",
	.example = "create web1 --provider hetzner",
	.least = 1,
	.most = 1,
	.options = options,
	.connects = true,
	.run = run,
};
