#include "setup/provider/rebuild.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "setup/baseline/baseline.h"
#include "setup/output.h"
#include "setup/provider/contact.h"
#include "setup/provider/exposure.h"
#include "setup/provider/first_boot.h"
#include "setup/provider/key_change.h"
#include "setup/provider/operation.h"
#include "setup/provider/snapshots.h"
#include "setup/ssh/host_key.h"
#include "setup/verbs/verbs.h"
#include "setup/verify/verification.h"

static const struct option_spec options[] = {
	{ "--exposed", NULL, "quarantine first, save the evidence, and list what to revoke" },
	{ "--new-key", "FILE", "replace the admin's and the agent's login keys with this one" },
	{ "--snapshot", "ID", "restore this snapshot instead of the newest" },
	{ "--reinstall", NULL, "install a fresh system even if there is a snapshot" },
	{ "--user", "USER", "after a reinstall, log in as this user; root" },
	WORK_DISCARD_OPTION,
	HOSTING_DONE_OPTION,
	OPERATION_CANCEL_OPTION,
	HOSTING_TIMEOUT_OPTION,
	{ 0 },
};

/* A snapshot that was taken after the agent had worked may hold what was exposed. */
static int choose_snapshot(const struct hosting *hosting, json_t **snapshot, struct error *err)
{
	const char *wanted = command_option(hosting->command, "--snapshot");
	const bool exposed = command_flag(hosting->command, "--exposed");

	if (command_flag(hosting->command, "--reinstall"))
		return wanted ? error_set(err, ERROR_USAGE, "--snapshot and --reinstall exclude each other") : 0;
	if (!wanted) {
		*snapshot = snapshots_newest(hosting, exposed);
		return 0;
	}
	if (snapshots_find(hosting, wanted, snapshot, err) < 0)
		return -EINVAL;
	if (exposed && json_get_bool(*snapshot, "used"))
		return error_set(err, ERROR_USAGE,
				 "the snapshot %s was taken after the agent had worked, and may hold "
				 "what was exposed",
				 wanted);
	return 0;
}

static int check_snapshot(struct hosting *hosting, const json_t *snapshot, struct error *err)
{
	const int exists = snapshot ? hosting_has_snapshot(hosting, snapshot, err) : 1;

	if (exists != 0)
		return exists;
	return error_set(
		err, ERROR_REFUSED,
		"the provider no longer has the snapshot %s. Nothing was erased. Give --reinstall or --snapshot",
		json_get_string(snapshot, "id"));
}

static int ask(struct hosting *hosting, const json_t *snapshot, const struct work *work, struct remote **remote,
	       struct error *err)
{
	AUTO_FREE char *what = snapshot ? xasprintf("erase the disk, and restore the snapshot of %s",
						    json_get_string(snapshot, "taken"))
					: xstrdup("erase the disk, and install a fresh system");

	if (work_check_discard(hosting->command, hosting->record, work, err) < 0)
		return -EINVAL;
	return contact_confirm_erasing(hosting, what, remote, err);
}

static int plan(struct hosting *hosting, json_t *snapshot, json_t *change, struct error *err)
{
	AUTO_STRLIST struct strlist keys = { 0 };
	const char *user = command_option(hosting->command, "--user");

	if (operation_is(hosting, "snapshot") && operation_was_sent(hosting))
		output_warning(
			"%s: an unfinished snapshot is given up; the provider may still make it, and bill for it",
			hosting->record->name);
	if (operation_begin(hosting, err) < 0)
		return -EIO;
	json_object_set(hosting->operation, "snapshot", snapshot);
	json_object_set_new(hosting->operation, "user",
			    json_text(snapshot ? json_get_string(snapshot, "admin")
				      : user   ? user
					       : "root"));
	if (key_change_plan(hosting, change, err) < 0)
		return -EINVAL;
	key_change_wanted(hosting, &keys);
	if (first_boot_make(hosting, &keys, err) < 0)
		return -EIO;

	/* Which key the new disk shows depends on whether cloud-init runs again, and with which user data. */
	json_t *expected = json_object_get(hosting->operation, "host_keys");

	json_array_append(expected, json_object_get(snapshot, "host_key"));
	json_array_append(expected, json_object_get(hosting->state, "first_host_key"));
	json_array_extend(json_object_get(hosting->operation, "login_keys"), json_object_get(snapshot, "keys"));
	return 0;
}

static void condemn(const struct hosting *hosting, struct remote *remote)
{
	struct error err = { 0 };

	if (remote &&
	    contact_task(remote, "condemn", json_pack("{s:s}", "token", json_get_string(hosting->operation, "token")),
			 NULL, &err) < 0)
		output_detail("%s: the old disk could not be marked: %s", hosting->record->name, err.message);
}

/* Everything that needs the old disk, or the owner's word. */
static int begin(struct hosting *hosting, struct error *err)
{
	AUTO_JSON json_t *change = NULL;
	AUTO_JSON json_t *exposure = NULL;
	AUTO_WORK struct work work = { 0 };
	json_t *snapshot = NULL;

	if (!operation_is(hosting, "snapshot") && operation_check_none(hosting, err) < 0)
		return -EINVAL;
	if (!json_object_get(hosting->record->json, "policy"))
		return error_set(err, ERROR_REFUSED,
				 "no apply has reached this box yet, so there is nothing to go back to");
	if (choose_snapshot(hosting, &snapshot, err) < 0 || key_change_read(hosting, &change, err) < 0)
		return -EINVAL;

	AUTO_REMOTE struct remote *remote = contact_try(hosting);

	if (!command_flag(hosting->command, "--exposed"))
		work_inspect(remote, hosting->record, &work);
	else if (exposure_contain(hosting, remote, &work, &exposure, err) < 0)
		return -EIO;
	exposure_print(hosting, exposure);
	if (check_snapshot(hosting, snapshot, err) < 0 || ask(hosting, snapshot, &work, &remote, err) < 0 ||
	    plan(hosting, snapshot, change, err) < 0)
		return -EINVAL;
	json_object_set(hosting->operation, "exposure", exposure);
	condemn(hosting, remote);
	return 0;
}

/* A rebuild ends as it was begun: to ignore an option that asks for more would be a false comfort. */
static int resume(struct hosting *hosting, struct error *err)
{
	AUTO_JSON json_t *change = NULL;
	const json_t *snapshot = json_object_get(hosting->operation, "snapshot");
	const json_t *exposure = json_object_get(hosting->operation, "exposure");
	const char *user = command_option(hosting->command, "--user");
	json_t *wanted = NULL;
	char began[CLOCK_TEXT_SIZE];

	if (key_change_read(hosting, &change, err) < 0 || choose_snapshot(hosting, &wanted, err) < 0)
		return -EINVAL;
	if ((change && !json_equal(change, json_object_get(hosting->operation, "new_key"))) ||
	    (command_flag(hosting->command, "--exposed") && !exposure) ||
	    ((command_flag(hosting->command, "--snapshot") || command_flag(hosting->command, "--reinstall")) &&
	     !text_equal(json_get_string(wanted, "id"), json_get_string(snapshot, "id"))))
		return error_set(
			err, ERROR_REFUSED,
			"an unfinished rebuild was begun with other options. Finish it without these, or give it "
			"up with --cancel");
	if (user && !snapshot)
		json_object_set_new(hosting->operation, "user", json_text(user));
	if (json_get_bool(hosting->operation, "contacted"))
		output_warning("%s: the disk was erased by the run of %s, and is not erased again now",
			       hosting->record->name,
			       clock_format((time_t)json_get_integer(hosting->operation, "sent"), began));
	exposure_print(hosting, exposure);
	return 0;
}

static void print_text(const struct hosting *hosting, const json_t *done, const json_t *report)
{
	const json_t *snapshot = json_object_get(done, "snapshot");
	const json_t *drift = json_object_get(done, "drift");
	const char *name = hosting->record->name;
	AUTO_FREE char *fingerprint = key_fingerprint(json_get_string(hosting->record->json, "host_key"));

	if (drift)
		baseline_print_diff(drift);
	verification_print(report);
	output_blank();
	if (!snapshot)
		output_line("%s was reinstalled, and has a new baseline.", name);
	else if (drift)
		output_labelled(TONE_BAD, name, " was restored from the snapshot %s, but does NOT equal its baseline.",
				json_get_string(snapshot, "id"));
	else
		output_line("%s was restored from the snapshot %s, and equals its baseline.", name,
			    json_get_string(snapshot, "id"));
	output_line("Its host key is now %s.", fingerprint);
	if (json_object_get(done, "new_key"))
		output_line("The login key is now %s. Until you take a new snapshot, a rebuild needs the old one too.",
			    json_get_string(json_object_get(done, "new_key"), "identity"));
	else if (json_object_get(done, "exposure"))
		output_line("The login keys are the old ones. If one may be exposed, rebuild again with --new-key.");
}

static int rebuild_box(struct hosting *hosting, struct error *err)
{
	AUTO_JSON json_t *report = NULL;
	const int resumes = operation_resumes(hosting, err);

	if (resumes < 0 || (resumes ? resume(hosting, err) : begin(hosting, err)) < 0)
		return -EINVAL;

	const int status = rebuild_carry_out(hosting, &report, err);
	const json_t *done = hosting->operation;

	if (status < 0)
		return status;
	if (command_format_is(hosting->command, "json"))
		output_report(status == EXIT_OK,
			      json_pack("{s:[O], s:o, s:O?, s:O?}", "boxes", report, "snapshot",
					snapshots_summary(json_object_get(done, "snapshot")), "drift",
					json_object_get(done, "drift"), "exposure", json_object_get(done, "exposure")));
	else
		print_text(hosting, done, report);
	/* Last of all: a run that is killed before its report is out must not be followed by a second wipe. */
	fflush(stdout);
	return operation_end(hosting, err) < 0 ? -EIO : status;
}

static int run(const struct command *command, struct error *err)
{
	return operation_run(command, NULL, rebuild_box, err);
}

const struct verb verb_rebuild = {
	.name = "rebuild",
	.arguments = "BOX",
	.summary = "erase a box, and bring it back to its snapshot",
	.example = "rebuild web1 --exposed --new-key ~/.ssh/web1_ed25519",
	.least = 1,
	.most = 1,
	.options = options,
	.connects = true,
	.run = run,
};
