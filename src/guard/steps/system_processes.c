/* Other users' processes, whose command lines often hold secrets, are hidden in /proc. */
#include <string.h>

#include "common/base/text.h"
#include "guard/steps/steps.h"

static int is_hidden(struct error *err)
{
	AUTO_BUFFER struct buffer table = { 0 };
	AUTO_STRLIST struct strlist mounts = { 0 };
	bool hidden = false;

	if (file_read("/proc/self/mounts", FILE_CONFIG_MAX, &table, err) < 0)
		return -EIO;
	strlist_split(&mounts, buffer_text(&table), "\n");
	for (size_t i = 0; i < mounts.count; i++)
		if (strstr(mounts.items[i], " /proc proc "))
			hidden = strstr(mounts.items[i], "hidepid=invisible") ||
				 strstr(mounts.items[i], "hidepid=ptraceable");
	return hidden;
}

static int converge(struct step_run *run, struct error *err)
{
	const int hidden = is_hidden(err);

	if (hidden < 0 || step_unit(run, "agentbox-proc.service", NULL, "sysinit.target", err) < 0)
		return -EIO;
	if (hidden || !step_change(run, "hide other users' processes in /proc"))
		return 0;
	return process_call(ARGV("mount", "-o", "remount,hidepid=invisible", "/proc"), NULL, err);
}

const struct step step_system_processes = { "system.processes", PHASE_PREPARE, converge };
