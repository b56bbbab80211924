/*
 * Each stage is saved in the operation when it is done, and is safe to repeat until then:
 *
 *   restored    the provider has replaced the disk
 *   contacted   the new disk has answered and its host key is pinned; no other is accepted from here on
 *   renewed     it has new host keys and a new machine id
 *   compared    it was compared with the snapshot's baseline, and if equal is the new baseline
 *   rechecked   the same again, after apply has taken retired login keys away
 */
#include "setup/provider/rebuild.h"

#include "setup/baseline/baseline.h"
#include "setup/output.h"
#include "setup/provider/contact.h"
#include "setup/provider/first_boot.h"
#include "setup/provider/key_change.h"
#include "setup/provider/operation.h"
#include "setup/provider/snapshots.h"
#include "setup/store/ledger.h"

static bool reached(const struct hosting *hosting, const char *stage)
{
	return json_get_bool(hosting->operation, stage);
}

static const json_t *snapshot_of(const struct hosting *hosting)
{
	return json_object_get(hosting->operation, "snapshot");
}

static int restore(struct hosting *hosting, struct error *err)
{
	AUTO_FIRST_BOOT struct first_boot boot = { 0 };

	if (reached(hosting, "restored"))
		return 0;
	hosting_renew_patience(hosting);
	if (first_boot_load(hosting, &boot, err) < 0 ||
	    hosting->provider->restore(hosting, snapshot_of(hosting), &boot, err) < 0)
		return -EIO;
	return operation_note(hosting, "restored", json_true(), err);
}

/* A disk whose agent only filled its home equals the baseline too, so the comparison cannot tell this. */
static int check_replaced(struct hosting *hosting, struct remote *remote, struct error *err)
{
	const int old = contact_has_old_disk(hosting, remote, err);

	if (old <= 0)
		return old;
	operation_unsend(hosting);
	return error_set(err, ERROR_REFUSED, "the server still has its old disk. Run rebuild again");
}

static int take_over(struct hosting *hosting, struct remote *remote, struct error *err)
{
	if (reached(hosting, "contacted"))
		return 0;
	if (check_replaced(hosting, remote, err) < 0 || ledger_note_wiped(hosting->record, err) < 0 ||
	    snapshots_roll_back(hosting, snapshot_of(hosting), err) < 0)
		return -EIO;
	key_change_adopt(hosting);
	return operation_note(hosting, "contacted", json_true(), err);
}

static int renew(struct hosting *hosting, struct remote *remote, struct error *err)
{
	if (reached(hosting, "renewed"))
		return 0;
	output_progress("%s: giving it new host keys and a new machine id", hosting->record->name);
	return contact_renew(hosting, remote, err);
}

static int compare(struct hosting *hosting, struct remote *remote, const struct baseline_question *question,
		   const char *stage, struct error *err)
{
	AUTO_JSON json_t *report = NULL;

	if (!snapshot_of(hosting) || reached(hosting, stage))
		return 0;
	output_progress("%s: comparing with the baseline", hosting->record->name);
	if (baseline_compare(remote, hosting->record, question, &report, err) < 0)
		return -EIO;
	if (baseline_exit_status(report) != EXIT_OK)
		json_object_set(hosting->operation, "drift", report);
	return operation_note(hosting, stage, json_true(), err);
}

/* Everything before apply, on one connection. */
static int receive(struct hosting *hosting, const struct command *first, struct error *err)
{
	AUTO_REMOTE struct remote *remote = NULL;
	const bool received = reached(hosting, snapshot_of(hosting) ? "compared" : "renewed");
	const struct contact contact = {
		.command = first,
		.user = received ? NULL : json_get_string(hosting->operation, "user"),
		.any_host_key = !reached(hosting, "contacted"),
	};
	const struct baseline_question question = { .digest = json_get_string(snapshot_of(hosting), "baseline"),
						    .renewed = true,
						    .adopt = true };

	if (contact_await(hosting, &contact, &remote, err) < 0 || take_over(hosting, remote, err) < 0 ||
	    renew(hosting, remote, err) < 0)
		return -EIO;
	return compare(hosting, remote, &question, "compared", err);
}

/* Until apply, whoever holds a retired key could log in; so what was proved before it is proved again. */
static int settle_baseline(struct hosting *hosting, const struct command *later, struct error *err)
{
	AUTO_REMOTE struct remote *remote = NULL;
	const bool retiring = key_change_pending(hosting);

	if (snapshot_of(hosting) && !retiring)
		return 0;
	if (remote_open(later, hosting->record, &remote, err) < 0)
		return -EIO;
	if (retiring &&
	    (compare(hosting, remote, &(struct baseline_question){ .renewed = true }, "rechecked", err) < 0 ||
	     key_change_sweep(hosting, remote, err) < 0))
		return -EIO;
	if (json_object_get(hosting->operation, "drift"))
		return 0;
	output_progress("%s: recording the baseline", hosting->record->name);
	return baseline_take(remote, hosting->record, err);
}

int rebuild_carry_out(struct hosting *hosting, json_t **report, struct error *err)
{
	CLEANUP(command_free) struct command first = { 0 };
	CLEANUP(command_free) struct command later = { 0 };
	AUTO_STRLIST struct strlist identities = { 0 };
	const char *fingerprint = command_option(hosting->command, "--host-key");

	key_change_identities(hosting, &identities);
	contact_later_command(hosting->command, &identities, &first);
	contact_later_command(hosting->command, &identities, &later);
	/* --host-key is for a run's first connection, which in a new rebuild was to the old disk. */
	if (fingerprint && operation_was_sent(hosting))
		strlist_extend(&first.options, (const char *const[]){ "--host-key", fingerprint, NULL });
	if (restore(hosting, err) < 0 || receive(hosting, &first, err) < 0)
		return -EIO;

	const struct contact contact = { .command = &later, .user = json_get_string(hosting->operation, "user") };
	const int status = contact_apply(hosting, &contact, NULL, report, err);

	if (status < 0 || settle_baseline(hosting, &later, err) < 0 || key_change_finish(hosting, err) < 0)
		return -EIO;

	const json_t *drift = json_object_get(hosting->operation, "drift");

	return drift ? (int)exit_status_worst(baseline_exit_status(drift), (enum exit_status)status) : status;
}
