/* The self-test at boot and on a timer. apply verifies by itself, so starting the timer does not fire it. */
#include "common/base/alloc.h"
#include "guard/names.h"
#include "guard/selftest/freezer.h"
#include "guard/selftest/quarantine.h"
#include "guard/selftest/schedule.h"
#include "guard/steps/steps.h"
#include "guard/system/account.h"

static int keep_quarantine(struct step_run *run, struct error *err)
{
	struct account agent;
	struct error ignored;

	if (!file_exists(QUARANTINE_PATH) || account_find(run->policy->agent.user, &agent, &ignored) < 0)
		return 0;
	step_note(run, "The agent stays quarantined until you run release.");
	if (freezer_count(agent.uid, true).running == 0 || !step_change(run, "freeze the processes of %s", agent.name))
		return 0;
	return freezer_freeze(agent.uid, true, err);
}

static int converge(struct step_run *run, struct error *err)
{
	AUTO_FREE char *every = xasprintf("%lld", (long long)run->policy->verify.every);
	const int mended = step_unit(run, SELFTEST_SERVICE, NULL, "multi-user.target", err);

	if (mended < 0 ||
	    step_unit(run, QUARANTINE_SERVICE, VARIABLES("agent", run->policy->agent.user, "marker", QUARANTINE_PATH),
		      NULL, err) < 0)
		return -EIO;

	const int changed = step_unit(run, SELFTEST_TIMER, VARIABLES("every", every), "timers.target", err);

	/* The runs that a broken service has missed are counted from the timer's start. */
	if (changed < 0 || step_unit_running(run, SELFTEST_TIMER, changed > 0 || mended > 0, err) < 0)
		return -EIO;
	return keep_quarantine(run, err);
}

const struct step step_selftest_timer = { "selftest.timer", PHASE_PREPARE, converge };
