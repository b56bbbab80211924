#include "guard/probes/plea.h"

#include <string.h>

#include "common/base/alloc.h"

static bool says(const struct process_result *result, const char *const *phrases)
{
	for (; phrases && *phrases; phrases++)
		if (strcasestr(buffer_text(&result->errors), *phrases))
			return true;
	return false;
}

void plea_make(struct probe_run *run, const struct plea *plea)
{
	AUTO_PROCESS_RESULT struct process_result result = { 0 };
	struct error err = { 0 };

	if (!process_on_path(plea->argv[0])) {
		probe_report(run, plea->id, CHECK_SKIPPED, "%s is not installed", plea->argv[0]);
		return;
	}
	if (probe_program(run, plea->argv, &result, &err) < 0) {
		probe_report(run, plea->id, CHECK_UNKNOWN, "%s", err.message);
		return;
	}

	const char *words = buffer_text(&result.errors);

	if (result.status == 0 || says(&result, plea->grants))
		probe_report(run, plea->id, CHECK_FAIL, "%s may %s", run->agent.name, plea->what);
	else
		probe_report(run, plea->id, says(&result, plea->refusals) ? CHECK_PASS : CHECK_UNKNOWN,
			     "%s tried to %s: %.*s", run->agent.name, plea->what, (int)strcspn(words, "\n"), words);
}
