#include "common/base/text.h"
#include "common/report/check.h"
#include "setup/baseline/baseline.h"
#include "setup/output.h"
#include "setup/provider/contact.h"
#include "setup/provider/operation.h"
#include "setup/provider/snapshots.h"
#include "setup/store/ledger.h"
#include "setup/verbs/verbs.h"
#include "setup/verify/verification.h"
#include "setup/workday/work.h"

static const struct option_spec options[] = {
	{ "--force", NULL, "take it although the agent has worked, and record it as used" },
	{ "--again", NULL, "take it although there is one of this baseline" },
	HOSTING_DONE_OPTION,
	OPERATION_CANCEL_OPTION,
	HOSTING_TIMEOUT_OPTION,
	{ 0 },
};

/* The next two return an exit status, and have printed their report if it is not 0. */
static int insist_on_verify(struct hosting *hosting, struct remote *remote, struct error *err)
{
	AUTO_JSON json_t *report = NULL;

	output_progress("%s: attempting what is forbidden", hosting->record->name);
	if (verification_run(remote, hosting->record, &report, err) < 0 || record_save(hosting->record, err) < 0)
		return -EIO;
	if (json_is_object(json_object_get(report, "quarantine")))
		return error_set(err, ERROR_REFUSED, "the agent is quarantined, and a snapshot would keep that");

	const int status = (int)checks_exit_status(json_object_get(report, "checks"));

	if (status == EXIT_OK)
		return status;
	if (command_format_is(hosting->command, "json"))
		output_report(false, json_pack("{s:[O], s:n}", "boxes", report, "snapshot"));
	else
		verification_print(report);
	output_warning("%s: no snapshot was taken, because verify does not pass", hosting->record->name);
	return status;
}

static int insist_on_baseline(const struct hosting *hosting, struct remote *remote, struct error *err)
{
	AUTO_JSON json_t *report = NULL;

	output_progress("%s: comparing with the baseline", hosting->record->name);
	if (baseline_diff(remote, hosting->record, &report, err) < 0)
		return -EIO;

	const int status = (int)baseline_exit_status(report);

	if (status == EXIT_OK)
		return status;
	if (command_format_is(hosting->command, "json"))
		output_json(report);
	else
		baseline_print_diff(report);
	output_warning("%s: no snapshot was taken, because the box is not known to equal its baseline",
		       hosting->record->name);
	return status;
}

/* The box's word and the ledger's both count. */
static int insist_on_no_secret(const struct hosting *hosting, struct work *work, struct error *err)
{
	AUTO_JSON json_t *entries = NULL;
	json_t *entry = NULL;
	size_t i = 0;

	if (ledger_read(hosting->record, &entries, err) < 0)
		return -EIO;
	json_array_foreach(entries, i, entry)
		if (ledger_is_on_box(entry))
			strlist_add_once(&work->secrets, json_get_string(entry, "name"));
	if (work->secrets.count == 0)
		return 0;

	AUTO_FREE char *names = strlist_join(&work->secrets, ", ");

	return error_set(err, ERROR_REFUSED,
			 "a snapshot would keep these secrets: %s. Take them off with \"agentbox-setup secret remove\"",
			 names);
}

static bool may_be_used(const struct work *work)
{
	return !work->inspected || work->used || work->unchecked.count > 0 || work->credentials.count > 0;
}

static int insist_on_unused(const struct hosting *hosting, const struct work *work, struct error *err)
{
	if (may_be_used(work) && !command_flag(hosting->command, "--force"))
		return error_set(
			err, ERROR_REFUSED,
			"%s%s, so this is not known to be a clean state. --force takes the snapshot, and records it as used",
			work->unchecked.count > 0 ? "the agent's home could not be checked: " : "the agent has worked",
			work->unchecked.count > 0 ? work->unchecked.items[0] : "");
	for (size_t i = 0; i < work->credentials.count; i++)
		output_warning("%s: the snapshot will keep %s, which looks like a credential", hosting->record->name,
			       work->credentials.items[i]);
	return 0;
}

/* Returns an exit status; at 0 the disk is flushed, and the operation holds the snapshot to take. */
static int prepare(struct hosting *hosting, struct error *err)
{
	AUTO_REMOTE struct remote *remote = NULL;
	AUTO_WORK struct work work = { 0 };
	char digest[DIGEST_HEX_SIZE];
	int status = 0;

	if (operation_check_none(hosting, err) < 0 || baseline_digest(hosting->record, digest, err) < 0 ||
	    remote_open(hosting->command, hosting->record, &remote, err) < 0)
		return -EIO;
	work_inspect(remote, hosting->record, &work);
	if (insist_on_no_secret(hosting, &work, err) < 0 || insist_on_unused(hosting, &work, err) < 0)
		return -EINVAL;
	status = insist_on_verify(hosting, remote, err);
	if (status == EXIT_OK)
		status = insist_on_baseline(hosting, remote, err);
	if (status != EXIT_OK)
		return status;
	if (contact_task(remote, "flush", NULL, NULL, err) < 0 || operation_begin(hosting, err) < 0)
		return -EIO;
	return json_object_set_new(hosting->operation, "snapshot",
				   snapshots_describe(hosting, digest, may_be_used(&work)));
}

/* 1 if the newest snapshot is already what this one would be. */
static int is_redundant(struct hosting *hosting, const json_t *snapshot, struct error *err)
{
	const json_t *newest = snapshots_newest(hosting, false);

	if (command_flag(hosting->command, "--again") || json_get_bool(snapshot, "used") ||
	    json_get_bool(newest, "used") ||
	    !text_equal(json_get_string(newest, "baseline"), json_get_string(snapshot, "baseline")) ||
	    !json_equal(json_object_get(newest, "managed"), json_object_get(snapshot, "managed")))
		return 0;
	return hosting_has_snapshot(hosting, newest, err);
}

/* Nothing has held the agent back since the checks, and the disk may have been copied at any time. */
static void look_again(struct hosting *hosting, json_t *snapshot)
{
	AUTO_REMOTE struct remote *remote = contact_try(hosting);
	AUTO_WORK struct work work = { 0 };

	work_inspect(remote, hosting->record, &work);
	if (json_get_bool(snapshot, "used") || (!may_be_used(&work) && work.secrets.count == 0))
		return;
	output_warning("%s: the box may have been used since its checks, so the snapshot is recorded as used",
		       hosting->record->name);
	json_object_set_new(snapshot, "used", json_true());
}

static void print_snapshot(const struct hosting *hosting, const json_t *snapshot, bool is_new)
{
	const size_t count = json_array_size(json_object_get(hosting->state, "snapshots"));

	if (command_format_is(hosting->command, "json")) {
		output_report(true, json_pack("{s:s, s:o, s:b}", "name", hosting->record->name, "snapshot",
					      snapshots_summary(snapshot), "new", is_new));
		return;
	}
	output_line("%s %s the %s snapshot %s of baseline %.12s", hosting->record->name,
		    is_new ? "now has" : "already has", json_get_bool(snapshot, "used") ? "used" : "clean",
		    json_get_string(snapshot, "id"), json_get_string(snapshot, "baseline"));
	output_line("\"agentbox-setup rebuild %s\" goes back to it.", hosting->record->name);
	if (count > 1)
		output_line("Earlier snapshots (%zu) are kept until destroy, and a cloud bills for each.", count - 1);
}

static int take(struct hosting *hosting, bool resumed, struct error *err)
{
	AUTO_JSON json_t *snapshot = json_incref(json_object_get(hosting->operation, "snapshot"));
	const int redundant = resumed ? 0 : is_redundant(hosting, snapshot, err);

	hosting_renew_patience(hosting);
	if (redundant < 0 || (!redundant && hosting->provider->snapshot(hosting, snapshot, err) < 0))
		return -EIO;
	if (!redundant) {
		look_again(hosting, snapshot);
		json_array_append(json_ensure_array(hosting->state, "snapshots"), snapshot);
	}
	if (operation_end(hosting, err) < 0)
		return -EIO;
	print_snapshot(hosting, snapshots_newest(hosting, false), !redundant);
	return EXIT_OK;
}

static int snapshot_box(struct hosting *hosting, struct error *err)
{
	const int resumes = operation_resumes(hosting, err);

	if (resumes != 0)
		return resumes < 0 ? resumes : take(hosting, true, err);

	const int status = prepare(hosting, err);

	return status == EXIT_OK ? take(hosting, false, err) : status;
}

static int run(const struct command *command, struct error *err)
{
	return operation_run(command, NULL, snapshot_box, err);
}

const struct verb verb_snapshot = {
	.name = "snapshot",
	.arguments = "BOX",
	.summary = "save a proven, unused box at its provider",
	.example = "snapshot web1",
	.least = 1,
	.most = 1,
	.options = options,
	.connects = true,
	.run = run,
};
