#include "setup/provider/contact.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/policy/public_key.h"
#include "setup/apply/apply.h"
#include "setup/output.h"
#include "setup/provider/operation.h"
#include "setup/ssh/host_key.h"
#include "setup/ssh/openssh.h"
#include "setup/workday/work.h"

/* cloud-init may not have finished when sshd first answers, but a fourth refused login is penalised. */
enum { EARLY_REFUSALS_MAX = 3, EARLY_REFUSAL_POLLS = 5, RENEW_TIMEOUT_S = 600 };

static int pin(struct hosting *hosting, const char *key, struct error *err)
{
	json_object_set_new(hosting->record->json, "host_key", json_string(key));
	return record_save(hosting->record, err) < 0 ? -EIO : openssh_write_pin(hosting->record, err);
}

static int judge_host_key(const struct hosting *hosting, const struct contact *contact, const char *key,
			  struct error *err)
{
	AUTO_STRLIST struct strlist expected = { 0 };
	AUTO_FREE char *fingerprint = key_fingerprint(key);

	json_to_strlist(json_object_get(hosting->operation, "host_keys"), &expected);
	strlist_add(&expected, json_get_string(hosting->record->json, "host_key"));
	if (strlist_has(&expected, key) || command_flag(contact->command, "--host-key"))
		return 0;
	if (!contact->any_host_key)
		return error_set(
			err, ERROR_HOST_KEY,
			"the server shows the host key %s, which is not one that it was given. Nothing was sent. "
			"If the provider's console shows the same fingerprint, pass it as --host-key",
			fingerprint);
	output_warning(
		"%s: the new disk came up with a host key of its own, %s; it is accepted as part of this rebuild",
		hosting->record->name, fingerprint);
	return 0;
}

static int attempt(struct hosting *hosting, const struct contact *contact, const struct route *route,
		   struct remote **remote, struct error *err)
{
	AUTO_SESSION struct session session = { 0 };
	AUTO_STRLIST struct strlist keys = { 0 };
	struct trust trust;

	if (trust_for(contact->command, hosting->record, &trust, err) < 0)
		return -EINVAL;
	trust.read_only = true;
	trust.accept_any = true;
	json_to_strlist(json_object_get(hosting->operation, "login_keys"), &keys);
	if (session_connect(route, &trust, &session, err) < 0 ||
	    judge_host_key(hosting, contact, session.host_key, err) < 0 ||
	    (contact->user && session_login(&session, route, &(struct login){ .preferred = &keys }, err) < 0) ||
	    pin(hosting, session.host_key, err) < 0)
		return -EIO;
	return contact->user ? remote_start(&session, hosting->record->name, remote, err) : 0;
}

int contact_await(struct hosting *hosting, const struct contact *contact, struct remote **remote, struct error *err)
{
	struct pace pace = { .patience = &hosting->patience, .what = "SSH" };
	AUTO_ROUTE struct route route = { 0 };
	int refusals = 0;

	hosting_renew_patience(hosting);
	if (hosting_start(hosting, err) < 0 ||
	    route_resolve(contact->command, hosting->record, NULL, contact->user, &route, err) < 0)
		return -EIO;
	output_progress("%s: connecting to %s port %u", hosting->record->name, route.host, route.port);
	while (attempt(hosting, contact, &route, remote, err) < 0) {
		const bool refused = err->code == ERROR_LOGIN || err->code == ERROR_HOST_KEY;
		struct error late;

		if (refused ? ++refusals == EARLY_REFUSALS_MAX
			    : err->code != ERROR_CONNECT && err->code != ERROR_TIMEOUT)
			return -EIO;
		if (pace_pause_for(&pace, refused ? hosting_polls(hosting, EARLY_REFUSAL_POLLS) : 0, &late) < 0)
			return error_wrap(err, "%s", late.message);
	}
	return 0;
}

struct remote *contact_try(struct hosting *hosting)
{
	struct remote *remote = NULL;
	struct error err = { 0 };

	if (remote_open(hosting->command, hosting->record, &remote, &err) < 0)
		output_warning("%s", err.message);
	return remote;
}

int contact_check_work(const struct hosting *hosting, struct remote *remote, struct error *err)
{
	AUTO_WORK struct work work = { 0 };

	work_inspect(remote, hosting->record, &work);
	return work_check_discard(hosting->command, hosting->record, &work, err);
}

int contact_confirm_erasing(struct hosting *hosting, const char *what, struct remote **remote, struct error *err)
{
	if (operation_confirm(hosting, what, err) < 0)
		return -EINVAL;
	if (!*remote || command_flag(hosting->command, "--yes") || command_flag(hosting->command, "--discard-work"))
		return 0;
	remote_closep(remote);
	*remote = contact_try(hosting);
	return contact_check_work(hosting, *remote, err);
}

int contact_has_old_disk(const struct hosting *hosting, struct remote *remote, struct error *err)
{
	AUTO_JSON json_t *mark = NULL;

	if (contact_task(remote, "condemned", NULL, &mark, err) < 0)
		return -EIO;
	return text_equal(json_get_string(mark, "token"), json_get_string(hosting->operation, "token"));
}

int contact_task(struct remote *remote, const char *task, json_t *arguments, json_t **result, struct error *err)
{
	const struct remote_request request = { .op = "renew",
						.arguments = arguments ? arguments : json_object(),
						.timeout_s = RENEW_TIMEOUT_S };

	json_object_set_new(request.arguments, "do", json_string(task));
	return remote_call(remote, &request, result, err);
}

/* The new key of the pin's type, since that is the one that later connections ask for. */
static int choose_key(const struct hosting *hosting, const json_t *offered, char **key, struct error *err)
{
	const char *old = json_get_string(hosting->record->json, "host_key");
	AUTO_STRLIST struct strlist lines = { 0 };

	json_to_strlist(offered, &lines);
	for (size_t i = 0; i < lines.count && !*key; i++) {
		AUTO_PUBLIC_KEY struct public_key parsed = { 0 };

		if (public_key_parse(lines.items[i], &parsed, err) < 0)
			return error_wrap(err, "the new host key");
		if (text_starts(old, parsed.type))
			*key = xasprintf("%s %s", parsed.type, parsed.base64);
	}
	return *key ? 0 : error_set(err, ERROR_PROTOCOL, "the box made no host key of the kind that it uses");
}

/* The pin is what later runs trust, so a known_hosts that cannot be written stops nothing. */
static void tell_known_hosts(const struct hosting *hosting, const char *key)
{
	AUTO_ROUTE struct route route = { 0 };
	struct error err = { 0 };

	if (route_resolve(hosting->command, hosting->record, NULL, NULL, &route, &err) < 0 ||
	    known_hosts_replace(&route, key, &err) < 0)
		output_warning("%s", err.message);
}

int contact_renew(struct hosting *hosting, struct remote *remote, struct error *err)
{
	AUTO_JSON json_t *prepared = NULL;
	AUTO_FREE char *key = NULL;

	if (contact_task(remote, "prepare", NULL, &prepared, err) < 0 ||
	    choose_key(hosting, json_object_get(prepared, "host_keys"), &key, err) < 0)
		return -EIO;
	json_array_append_new(json_ensure_array(hosting->operation, "host_keys"), json_string(key));
	if (record_save(hosting->record, err) < 0 || contact_task(remote, "install", NULL, NULL, err) < 0)
		return -EIO;
	tell_known_hosts(hosting, key);
	json_object_del(hosting->operation, "host_keys");
	json_object_set_new(hosting->operation, "renewed", json_true());
	return pin(hosting, key, err);
}

void contact_later_command(const struct command *command, const struct strlist *identities, struct command *later)
{
	*later = (struct command){ .verb = command->verb };
	for (size_t i = 0; i + 1 < command->options.count; i += 2) {
		const char *name = command->options.items[i];

		if (!text_equal(name, "--host-key") && !(identities->count > 0 && text_equal(name, "-i")))
			strlist_extend(&later->options, ARGV(name, command->options.items[i + 1]));
	}
	for (size_t i = 0; i < identities->count; i++)
		strlist_extend(&later->options, ARGV("-i", identities->items[i]));
}

int contact_apply(struct hosting *hosting, const struct contact *contact, const struct policy *policy, json_t **report,
		  struct error *err)
{
	const json_t *record = hosting->record->json;
	AUTO_FREE char *destination =
		xasprintf("%s@%s", contact->user, json_get_string(json_object_get(record, "route"), "destination"));
	const struct apply_job job = {
		.command = contact->command,
		.record = hosting->record,
		.destination = *json_get_string(record, "admin") ? NULL : destination,
		.policy = policy,
	};

	return apply_run(&job, report, err);
}
