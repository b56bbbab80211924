/*
 * The order is what keeps the owner in. First everything that cannot lock anyone out, the admin among
 * it. Then a new login as the admin, and a record of how to make it. Only then are root, passwords and
 * inbound ports closed, under the box's undo, and the change is committed after one more new login.
 */
#include "setup/apply/apply.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/report/check.h"
#include "setup/apply/proof.h"
#include "setup/apply/summary.h"
#include "setup/baseline/baseline.h"
#include "setup/converge.h"
#include "setup/output.h"
#include "setup/policy/policy_file.h"
#include "setup/ssh/known_hosts.h"
#include "setup/ssh/openssh.h"
#include "setup/verify/logins.h"
#include "setup/verify/standing.h"
#include "setup/verify/verification.h"
#include "setup/workday/identity.h"

struct apply {
	const struct apply_job *job;
	struct record *record;
	struct access access;
	struct proof proof;
	struct policy recorded; /* with the overlay; all zeroes for a new box */
	struct policy wanted;	/* as the record will keep it: without the overlay */
	json_t *report;
};

static void apply_free(struct apply *apply)
{
	proof_cancel(&apply->proof);
	access_free(&apply->access);
	policy_free(&apply->recorded);
	policy_free(&apply->wanted);
	json_decref(apply->report);
}

static int copy_policy(const struct policy *from, struct policy *to, struct error *err)
{
	AUTO_JSON json_t *json = policy_to_json(from);

	return policy_from_json(json, to, err);
}

static int in_force(const struct apply *apply, struct policy *policy, struct error *err)
{
	if (copy_policy(&apply->wanted, policy, err) < 0)
		return -EINVAL;
	record_overlay_onto(apply->record, policy);
	return 0;
}

static int choose_policy(struct apply *apply, struct error *err)
{
	const json_t *stored = json_object_get(apply->record->json, "policy");
	struct error ignored;

	if (stored && record_policy(apply->record, &apply->recorded, err) < 0)
		return -EINVAL;
	if (!apply->job->policy)
		return stored ? policy_from_json(stored, &apply->wanted, err) : policy_load(NULL, &apply->wanted, err);
	if (copy_policy(apply->job->policy, &apply->wanted, err) < 0)
		return -EINVAL;
	if (!stored)
		return 0;
	if (!text_equal(apply->recorded.agent.user, apply->wanted.agent.user))
		return error_set(err, ERROR_POLICY,
				 "agent.user is %s on this box, and renaming it would leave that user unconfined",
				 apply->recorded.agent.user);
	if (policy_wants_npm_registry(&apply->wanted))
		policy_set_npm_registry(&apply->wanted, apply->recorded.egress.npm_registry, &ignored);
	return 0;
}

static int show_widenings(const struct apply *apply, struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	AUTO_STRLIST struct strlist lines = { 0 };

	if (!apply->recorded.agent.user)
		return 0;
	if (in_force(apply, &policy, err) < 0)
		return -EINVAL;
	policy_widenings(&apply->recorded, &policy, &lines);
	for (size_t i = 0; i < lines.count; i++)
		output_warning("%s: wider than before: %s", apply->record->name, lines.items[i]);
	json_object_set_new(apply->report, "widened", json_from_strlist(&lines));
	return 0;
}

/* A new admin is proven as soon as it exists, beside the steps that follow. None of them closes anything. */
static void after_step(void *context, const char *id)
{
	struct apply *apply = context;

	if (text_equal(id, "admin.user") && !apply->job->dry && !apply->access.as_admin && apply->proof.child == 0)
		proof_begin(&apply->proof, &apply->access, &apply->wanted);
}

/* Returns 1 if the box then waits for a commit. */
static int run_phase(struct apply *apply, const char *phase, struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	struct converge converge = { .policy = &policy,
				     .phase = phase,
				     .dry = apply->job->dry,
				     .steps = json_ensure_array(apply->report, "steps"),
				     .after_step = after_step,
				     .context = apply };

	if (in_force(apply, &policy, err) < 0 || converge_run(apply->access.remote, apply->record, &converge, err) < 0)
		return -EIO;
	if (converge.reboot_due)
		json_object_set_new(apply->report, "reboot_due", json_true());
	return converge.armed;
}

/* The box has npm only once its packages are in. Returns 1 if the policy gained a host. */
static int ask_box_for_npm(struct apply *apply, struct error *err)
{
	AUTO_JSON json_t *facts = NULL;
	struct error problem = { 0 };

	if (apply->job->dry || !policy_wants_npm_registry(&apply->wanted))
		return 0;
	if (remote_call(
		    apply->access.remote,
		    &(struct remote_request){ .op = "inspect", .arguments = json_pack("{s:b}", "npm_registry", true) },
		    &facts, err) < 0)
		return -EIO;
	if (policy_set_npm_registry(&apply->wanted, json_get_string(facts, "npm_registry"), &problem) == 0)
		return 1;
	output_warning("%s", problem.message);
	return 0;
}

static int prepare(struct apply *apply, struct error *err)
{
	output_progress("%s: %s %s", apply->record->name, apply->job->dry ? "examining" : "setting up",
			json_get_string(apply->record->json, "system"));
	if (run_phase(apply, "prepare", err) < 0)
		return -EIO;

	const int gained = ask_box_for_npm(apply, err);

	return gained > 0 ? run_phase(apply, "prepare", err) : gained;
}

static int route_as_admin(struct apply *apply, struct error *err)
{
	const struct apply_job *job = apply->job;
	const char *admin = apply->wanted.admin.user;

	if (text_equal(apply->access.route.user, admin))
		return 0;
	route_free(&apply->access.route);
	return route_resolve(job->command, job->record, job->destination, admin, &apply->access.route, err);
}

/* A fresh login by the admin that no change followed is its own proof. */
static int prove_admin(struct apply *apply, struct error *err)
{
	if (apply->access.as_admin && summary_count_changed(apply->report) == 0)
		return 0;
	output_progress("%s: proving a login as %s", apply->record->name, apply->wanted.admin.user);
	if ((apply->proof.child ? proof_finish(&apply->proof, err)
				: proof_make(&apply->access, &apply->wanted, false, err)) == 0)
		return 0;
	if (err->code == ERROR_LOGIN)
		error_append(
			err,
			"Look at admin.keys, and for AllowUsers, AllowGroups or AuthorizedKeysFile in sshd_config");
	error_append(err, "Nothing was closed");
	return -EIO;
}

static int record_access(struct apply *apply, struct error *err)
{
	const struct access *access = &apply->access;
	struct error problem = { 0 };

	json_object_update_new(apply->record->json,
			       json_pack("{s:o, s:s, s:s, s:o}", "route", route_to_json(&access->route), "admin",
					 apply->wanted.admin.user, "host_key", access->pin, "policy",
					 policy_to_json(&apply->wanted)));
	if (record_save(apply->record, err) < 0 || openssh_write_pin(apply->record, err) < 0) {
		error_append(err, "Nothing was closed");
		return -EIO;
	}
	/* The key that the owner's ssh knows is about to be withdrawn. */
	if (!text_equal(access->pin, remote_session(access->remote)->host_key) &&
	    known_hosts_add(&access->route, access->pin, &problem) < 0)
		output_warning("%s", problem.message);
	return 0;
}

static int commit(const struct apply *apply, bool keep, struct error *err)
{
	return remote_call(apply->access.remote,
			   &(struct remote_request){ .op = "commit", .arguments = json_pack("{s:b}", "keep", keep) },
			   NULL, err);
}

static int close_doors(struct apply *apply, struct error *err)
{
	struct error second = { 0 };
	const int armed = run_phase(apply, "close", err);

	if (armed <= 0)
		return armed;
	output_progress("%s: closed root, passwords and inbound ports; proving a login again", apply->record->name);
	if (proof_make(&apply->access, &apply->wanted, true, err) == 0)
		return commit(apply, true, err);
	error_append(err, commit(apply, false, &second) == 0
				  ? "The changes to SSH and the inbound ports were taken back"
				  : "The changes to SSH and the inbound ports undo themselves within two minutes");
	return -EIO;
}

static int verify_and_record(struct apply *apply, struct error *err)
{
	AUTO_JSON json_t *verified = NULL;
	AUTO_ROOT_LOGIN struct root_login root = { 0 };
	struct record *record = apply->record;
	/* Refused logins earn penalties, so they are tried only once. */
	const bool first = !json_object_get(record->json, "applied");
	char now[CLOCK_TEXT_SIZE];

	output_progress("%s: attempting what is forbidden", record->name);
	if (first)
		root_login_start(&root, record, remote_session(apply->access.remote)->login_key);
	if (verification_run(apply->access.remote, record, &verified, err) < 0)
		return -EIO;

	const bool kept = baseline_exists(record);

	if (!kept) {
		output_progress("%s: recording the baseline", record->name);
		if (baseline_take(apply->access.remote, record, err) < 0)
			return -EIO;
	}
	if (first) {
		root_login_finish(&root, json_object_get(verified, "checks"));
		json_object_update_new(record->json, standing_from_report(verified));
	}
	json_object_update(apply->report, verified);
	json_object_set_new(apply->report, "baseline", json_string(kept ? "kept" : "recorded"));
	json_object_set_new(record->json, "applied", json_string(clock_format(time(NULL), now)));
	return record_save(record, err);
}

static int change_box(struct apply *apply, struct error *err)
{
	struct error ignored;

	if (route_as_admin(apply, err) == 0 && prepare(apply, err) == 0 && prove_admin(apply, err) == 0 &&
	    record_access(apply, err) == 0 && close_doors(apply, err) == 0 && verify_and_record(apply, err) == 0)
		return (int)checks_exit_status(json_object_get(apply->report, "checks"));
	/* What the steps wrote so far is still ours to explain. */
	if (json_object_get(apply->record->json, "admin"))
		record_save(apply->record, &ignored);
	return -EIO;
}

static int run(struct apply *apply, struct error *err)
{
	if (choose_policy(apply, err) < 0)
		return -EINVAL;
	workday_complete_policy(&apply->wanted);
	if (access_open(apply->job, &apply->access, err) < 0 ||
	    access_inspect(apply->job, &apply->access, &apply->wanted, err) < 0 || show_widenings(apply, err) < 0)
		return -EINVAL;
	if (!apply->job->dry)
		return change_box(apply, err);
	return prepare(apply, err) < 0 || run_phase(apply, "close", err) < 0 ? -EIO : EXIT_OK;
}

int apply_run(const struct apply_job *job, json_t **report, struct error *err)
{
	CLEANUP(apply_free)
	struct apply apply = {
		.job = job,
		.record = job->record,
		.report = json_pack("{s:s, s:b, s:b, s:[], s:[], s:[]}", "name", job->record->name, "dry_run", job->dry,
				    "reboot_due", false, "widened", "steps", "checks"),
	};
	const int status = run(&apply, err);

	if (status < 0)
		return error_wrap(err, "%s", job->record->name);
	*report = json_incref(apply.report);
	return status;
}
