/* However a family goes wrong, its checks must not pass. */
#include <signal.h>

#include "guard/probes/runner.h"
#include "unit.h"

enum { PATIENT_MS = 60000, IMPATIENT_MS = 200 };

static const struct probe_check two_checks[] = { { "a", "mend a" }, { "b", "mend b" }, { 0 } };

static json_t *run_one(void (*body)(struct probe_run *run), int timeout_ms)
{
	const struct probe_family family = { two_checks, body };

	return runner_run((const struct probe_family *const[]){ &family, NULL }, &(struct probe_run){ 0 }, timeout_ms);
}

static void assert_statuses(const json_t *checks, enum check_status first, enum check_status second)
{
	assert_int_equal(json_array_size(checks), 2);
	assert_int_equal(check_status_of(json_array_get(checks, 0)), first);
	assert_int_equal(check_status_of(json_array_get(checks, 1)), second);
}

static void forgets_one(struct probe_run *run)
{
	probe_report(run, "a", CHECK_PASS, "fine");
	probe_report(run, "undeclared", CHECK_PASS, "fine");
}

TEST(a_check_that_is_never_reported_is_unknown)
{
	AUTO_JSON json_t *checks = run_one(forgets_one, PATIENT_MS);

	assert_statuses(checks, CHECK_PASS, CHECK_UNKNOWN);
}

static void wavers(struct probe_run *run)
{
	probe_report(run, "a", CHECK_FAIL, "one");
	probe_report(run, "a", CHECK_PASS, "fine");
	probe_report(run, "a", CHECK_FAIL, "two\n\xff");
	probe_report(run, "b", CHECK_PASS, "fine");
	probe_report(run, "b", CHECK_SKIPPED, "not here");
}

TEST(the_worst_report_stands_with_its_evidence)
{
	AUTO_JSON json_t *checks = run_one(wavers, PATIENT_MS);

	assert_statuses(checks, CHECK_FAIL, CHECK_PASS);
	assert_string_equal(json_get_string(json_array_get(checks, 0), "evidence"), "one; two\\x0a\\xff");
	assert_string_equal(json_get_string(json_array_get(checks, 0), "fix"), "mend a");
}

static void dies(struct probe_run *run)
{
	wavers(run);
	raise(SIGKILL);
}

TEST(a_family_that_dies_keeps_its_failures_and_loses_its_passes)
{
	AUTO_JSON json_t *checks = run_one(dies, PATIENT_MS);

	assert_statuses(checks, CHECK_FAIL, CHECK_UNKNOWN);
}

static void hangs(struct probe_run *run)
{
	probe_report(run, "a", CHECK_PASS, "fine");
	probe_report(run, "b", CHECK_PASS, "fine");
	pause();
}

TEST(a_family_that_overruns_is_unknown)
{
	AUTO_JSON json_t *checks = run_one(hangs, IMPATIENT_MS);

	assert_statuses(checks, CHECK_UNKNOWN, CHECK_UNKNOWN);
}

static void rambles(struct probe_run *run)
{
	char evidence[RUNNER_EVIDENCE_MAX * 10] = { 0 };

	memset(evidence, '\033', sizeof(evidence) - 1);
	probe_report(run, "a", CHECK_FAIL, "%s", evidence);
	probe_report(run, "b", CHECK_PASS, "%s", evidence);
}

TEST(long_evidence_does_not_lose_the_report)
{
	AUTO_JSON json_t *checks = run_one(rambles, PATIENT_MS);

	assert_statuses(checks, CHECK_FAIL, CHECK_PASS);
}

TEST(every_check_has_an_id_of_its_own_and_a_fix)
{
	AUTO_STRLIST struct strlist ids = { 0 };

	for (const struct probe_family *const *family = runner_families(); *family; family++) {
		for (const struct probe_check *check = (*family)->checks; check->id; check++) {
			assert_false(strlist_has(&ids, check->id));
			assert_true(check->fix && *check->fix);
			strlist_add(&ids, check->id);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_check_that_is_never_reported_is_unknown),
		cmocka_unit_test(the_worst_report_stands_with_its_evidence),
		cmocka_unit_test(a_family_that_dies_keeps_its_failures_and_loses_its_passes),
		cmocka_unit_test(a_family_that_overruns_is_unknown),
		cmocka_unit_test(long_evidence_does_not_lose_the_report),
		cmocka_unit_test(every_check_has_an_id_of_its_own_and_a_fix),
	};

	json_setup();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
