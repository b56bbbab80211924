#include "setup/baseline/baseline.h"
#include "setup/output.h"
#include "setup/provider/contact.h"
#include "setup/provider/operation.h"
#include "setup/ssh/host_key.h"
#include "setup/verbs/verbs.h"

static int print_renewal(const struct hosting *hosting, json_t *drift)
{
	AUTO_FREE char *fingerprint = key_fingerprint(json_get_string(hosting->record->json, "host_key"));
	const int status = (int)baseline_exit_status(drift);

	if (command_format_is(hosting->command, "json")) {
		output_report(status == EXIT_OK, json_pack("{s:s, s:s, s:O}", "name", hosting->record->name, "host_key",
							   fingerprint, "drift", drift));
		return status;
	}
	if (status != EXIT_OK)
		baseline_print_diff(drift);
	output_line("%s has a new machine id, and its host key is now %s.", hosting->record->name, fingerprint);
	return status;
}

static int renew_box(struct hosting *hosting, struct error *err)
{
	const struct contact contact = { .command = hosting->command,
					 .user = json_get_string(hosting->record->json, "admin") };
	const struct baseline_question question = { .renewed = true, .adopt = true };
	AUTO_REMOTE struct remote *remote = NULL;
	AUTO_JSON json_t *drift = NULL;

	if (operation_check_none(hosting, err) < 0)
		return -EINVAL;
	/* A run that was cut short may have left the box with a key that only the operation knows. */
	if (operation_is(hosting, "renew") && operation_was_sent(hosting)) {
		if (contact_await(hosting, &contact, &remote, err) < 0)
			return -EIO;
	} else if (remote_open(hosting->command, hosting->record, &remote, err) < 0 ||
		   operation_begin(hosting, err) < 0 || operation_sending(hosting, err) < 0) {
		return -EIO;
	}
	if (contact_renew(hosting, remote, err) < 0 ||
	    baseline_compare(remote, hosting->record, &question, &drift, err) < 0 || operation_end(hosting, err) < 0)
		return -EIO;
	return print_renewal(hosting, drift);
}

static int run(const struct command *command, struct error *err)
{
	/* The provider has no part in this, so no token is needed. */
	return operation_run(command, &provider_manual, renew_box, err);
}

const struct verb verb_renew = {
	.name = "renew",
	.arguments = "BOX",
	.summary = "give a cloned or restored box its own host keys and machine id",
	.example = "renew web2",
	.least = 1,
	.most = 1,
	.options = (const struct option_spec[]){ OPERATION_CANCEL_OPTION, { 0 } },
	.connects = true,
	.run = run,
};
