/*
 * The "steps" request: {"policy", "phase":"prepare"|"close", "dry", "only":[ids]}. Each step is answered
 * with an item {"id","status","changes","notes","managed"}.
 */
#include "guard/steps/steps.h"

#include "common/base/text.h"
#include "guard/requests.h"
#include "guard/steps/undo.h"

static const struct step *const steps[] = {
	&step_system_cloud_init, &step_guard_install,	 &step_system_packages,	 &step_system_auto_upgrades,
	&step_system_sysctl,	 &step_admin_user,	 &step_agent_user,	 &step_agent_jobs,
	&step_system_homes,	 &step_system_processes, &step_system_reads,	 &step_policy_store,
	&step_broker_service,	 &step_gate_service,	 &step_firewall_routes,	 &step_firewall_egress,
	&step_agent_limits,	 &step_agent_workspace,	 &step_agent_tools,	 &step_selftest_timer,
	&step_ssh_undo,		 &step_system_writes,	 &step_firewall_inbound, &step_admin_keys,
	&step_ssh_server,
};

static const char *status_of(const struct step_run *run, int outcome)
{
	if (outcome < 0)
		return "failed";
	if (json_array_size(json_object_get(run->report, "changes")) == 0)
		return "unchanged";
	return run->dry ? "would-change" : "changed";
}

static int run_step(struct step_run *run, const struct step *step, struct error *err)
{
	run->report = json_pack("{s:s, s:[], s:[], s:[]}", "id", step->id, "changes", "notes", "managed");

	const int outcome = step->converge(run, err);

	json_object_set_new(run->report, "status", json_string(status_of(run, outcome)));
	request_item(run->request, TAKE(run->report));
	if (outcome >= 0)
		return 0;
	if (err->code == ERROR_SYSTEM)
		err->code = ERROR_STEP;
	return error_wrap(err, "%s", step->id);
}

static int run_phase(struct step_run *run, struct error *err)
{
	AUTO_STRLIST struct strlist only = { 0 };

	json_to_strlist(json_object_get(run->request->arguments, "only"), &only);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		if (steps[i]->phase != run->phase || (only.count > 0 && !strlist_has(&only, steps[i]->id)))
			continue;
		if (run_step(run, steps[i], err) < 0)
			return -EIO;
	}
	return step_units_settle(run, err);
}

int request_steps(struct request *request, struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	struct step_run run = {
		.policy = &policy,
		.request = request,
		.phase =
			text_equal(json_get_string(request->arguments, "phase"), "close") ? PHASE_CLOSE : PHASE_PREPARE,
		.dry = json_get_bool(request->arguments, "dry"),
	};

	if (policy_from_json(json_object_get(request->arguments, "policy"), &policy, err) < 0 ||
	    distro_detect(&run.distro, NULL, err) < 0)
		return -EINVAL;
	if (!run.dry && (request_lock_box(request, err) < 0 || undo_leftovers(err) < 0))
		return -EIO;

	const int status = run_phase(&run, err);

	strlist_free(&run.units);
	if (status < 0 && run.phase == PHASE_CLOSE && !run.dry)
		undo_after_failure(err);
	if (run.phase == PHASE_CLOSE && !undo_is_armed())
		request_unlock_box();
	json_object_set_new(request->result, "armed", json_boolean(undo_is_armed()));
	return status;
}
