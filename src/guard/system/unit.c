#include "guard/system/unit.h"

#include "common/base/process.h"
#include "common/base/strlist.h"

int unit_state_read(const char *unit, struct unit_state *state, struct error *err)
{
	AUTO_BUFFER struct buffer output = { 0 };
	AUTO_STRLIST struct strlist lines = { 0 };

	if (process_call(ARGV("systemctl", "show", "--property=LoadState,ActiveState,NeedDaemonReload", "--", unit),
			 &output, err) < 0)
		return -EIO;
	strlist_split(&lines, buffer_text(&output), "\n");
	*state = (struct unit_state){
		.exists = !strlist_has(&lines, "LoadState=not-found"),
		.active = strlist_has(&lines, "ActiveState=active") || strlist_has(&lines, "ActiveState=reloading"),
		.failed = strlist_has(&lines, "ActiveState=failed"),
		.stale = strlist_has(&lines, "NeedDaemonReload=yes"),
	};
	return 0;
}

bool unit_is_active(const char *unit)
{
	struct unit_state state = { 0 };
	struct error ignored;

	return unit_state_read(unit, &state, &ignored) == 0 && state.active;
}

void unit_forget_starts(const char *unit)
{
	struct error ignored;

	process_call(ARGV("systemctl", "reset-failed", "--", unit), NULL, &ignored);
}
