#include "guard/system/packages.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "guard/system/package_manager.h"

struct watch {
	struct step_run *run;
	const char *doing;
	int64_t next_notice;
};

static void show_last_line(void *context, const char *output)
{
	struct watch *watch = context;
	size_t end = strlen(output);

	if (clock_left(watch->next_notice) > 0)
		return;
	while (end > 0 && strchr("\r\n", output[end - 1]))
		end--;

	size_t start = end;

	while (start > 0 && !strchr("\r\n", output[start - 1]))
		start--;
	request_progress(watch->run->request, "%s: %.*s", watch->doing, end - start < 100 ? (int)(end - start) : 100,
			 output + start);
	watch->next_notice = clock_ms() + PACKAGES_NOTICE_MS;
}

int packages_run(struct step_run *run, const char *doing, struct process process, struct error *err)
{
	struct watch watch = { run, doing, clock_ms() + PACKAGES_NOTICE_MS };

	process.timeout_ms = PACKAGES_TIMEOUT_MS;
	process.tick = show_last_line;
	process.context = &watch;
	request_progress(run->request, "%s", doing);
	return process_check(&process, NULL, err) < 0 ? error_wrap(err, "%s", doing) : 0;
}

static const struct package_manager *manager_of(const struct step_run *run)
{
	return run->distro->packages == PACKAGES_RPM ? &package_manager_dnf : &package_manager_apt;
}

int packages_install(struct step_run *run, const char *const *names, struct error *err)
{
	AUTO_STRLIST struct strlist missing = { 0 };

	if (*names && manager_of(run)->find_missing(run, names, &missing, err) < 0)
		return -EIO;
	if (missing.count == 0)
		return 0;

	AUTO_FREE char *list = strlist_join(&missing, ", ");

	if (!step_change(run, "install %s", list))
		return 1;
	/* This is how diff learns that a step installed them. */
	for (size_t i = 0; i < missing.count; i++)
		json_array_append_new(
			json_ensure_array(run->report, "managed"),
			json_pack("{s:o, s:s}", "path", json_textf("package:%s", missing.items[i]), "type", "other"));
	return manager_of(run)->install(run, &missing, err) < 0 ? -EIO : 1;
}

int packages_upgrade(struct step_run *run, struct error *err)
{
	size_t count = 0;

	if (manager_of(run)->count_upgrades(run, &count, err) < 0)
		return -EIO;
	if (count > 0 && step_change(run, "upgrade %zu package%s", count, count == 1 ? "" : "s") &&
	    manager_of(run)->upgrade(run, err) < 0)
		return -EIO;
	return count > 0;
}

const char *packages_updater(const struct step_run *run)
{
	return manager_of(run)->updater;
}

int packages_update_unattended(struct step_run *run, bool on, struct error *err)
{
	const struct package_manager *manager = manager_of(run);

	if (manager->configure_updater(run, on, err) < 0)
		return -EIO;
	for (const char *const *timer = manager->updater_timers; on && *timer; timer++) {
		AUTO_FREE char *service = xasprintf("%.*s.service", (int)strcspn(*timer, "."), *timer);

		if (step_unit_unmasked(run, service, err) < 0 ||
		    step_unit_enabled(run, *timer, "timers.target", err) < 0 ||
		    step_unit_running(run, *timer, false, err) < 0)
			return -EIO;
	}
	return 0;
}
