#include "guard/selftest/freezer.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "guard/names.h"
#include "guard/probes/cgroup.h"
#include "guard/probes/processes.h"
#include "guard/selftest/schedule.h"

/* {"cgroups":{PID:DIRECTORY}}: where each moved process came from. */
#define ORIGINS_PATH RUN_DIRECTORY "/frozen.json"

enum { FREEZE_TIMEOUT_MS = 15000, FREEZE_POLL_MS = 10 };

struct sweep {
	char *slice;
	char *pen; /* our own cgroup */
	bool spare_visitors;
	json_t *origins; /* NULL only counts */
	struct freezer_count count;
};

static void sweep_free(struct sweep *sweep)
{
	free(sweep->slice);
	free(sweep->pen);
	json_decref(sweep->origins);
}

#define AUTO_SWEEP CLEANUP(sweep_free)

static struct sweep sweep_new(uid_t uid, bool spare_visitors)
{
	return (struct sweep){ .slice = cgroup_of_user(uid),
			       .pen = xasprintf("%s/agentbox-quarantine", cgroup_root()),
			       .spare_visitors = spare_visitors };
}

static int control(const char *cgroup, const char *file, const char *value)
{
	AUTO_FREE char *path = xasprintf("%s/%s", cgroup, file);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -errno : file_write_all(fd, value, strlen(value));
}

/* Only of cgroups that are root's: the user could freeze, and thaw, one that is delegated to it. */
static bool is_frozen(const char *cgroup)
{
	AUTO_FREE char *path = xasprintf("%s/cgroup.events", cgroup);
	AUTO_BUFFER struct buffer events = { 0 };
	struct error ignored;

	return file_read_optional(path, &events, &ignored) == 0 && strstr(buffer_text(&events), "frozen 1");
}

static bool is_within(const char *cgroup, const char *outer)
{
	return text_starts(cgroup, outer) && (cgroup[strlen(outer)] == '/' || cgroup[strlen(outer)] == '\0');
}

static bool is_visitor(const char *cgroup)
{
	const char *relative = cgroup + strlen(cgroup_root());

	return is_within(relative, "/user.slice") || is_within(relative, "/system.slice/" SELFTEST_SERVICE);
}

/* The cgroup whose freezing holds a process: its unit's, just below the slice, or ours. NULL for any other place. */
static char *holder_of(const struct sweep *sweep, const char *cgroup)
{
	if (is_within(cgroup, sweep->pen))
		return xstrdup(sweep->pen);
	if (!is_within(cgroup, sweep->slice) || text_equal(cgroup, sweep->slice))
		return NULL;

	const size_t unit_at = strlen(sweep->slice) + 1;

	return xstrndup(cgroup, unit_at + strcspn(cgroup + unit_at, "/"));
}

static void visit(const struct user_process *process, void *context)
{
	struct sweep *sweep = context;
	AUTO_FREE char *cgroup = cgroup_of_process(process->pid);
	AUTO_FREE char *holder = cgroup ? holder_of(sweep, cgroup) : NULL;
	AUTO_FREE char *pid = xasprintf("%d", process->pid);

	if (!cgroup || (!holder && sweep->spare_visitors && is_visitor(cgroup)))
		return;
	if (holder && is_frozen(holder)) {
		sweep->count.frozen++;
		return;
	}
	sweep->count.running++;
	if (!sweep->origins)
		return;
	if (!holder) {
		json_object_set_new(sweep->origins, pid, json_text(cgroup));
		mkdir(sweep->pen, 0755);
		control(sweep->pen, "cgroup.procs", pid);
	}
	control(holder ? holder : sweep->pen, "cgroup.freeze", "1");
}

struct freezer_count freezer_count(uid_t uid, bool spare_visitors)
{
	AUTO_SWEEP struct sweep sweep = sweep_new(uid, spare_visitors);

	processes_of_user(uid, visit, &sweep);
	return sweep.count;
}

static json_t *read_origins(void)
{
	AUTO_JSON json_t *stored = NULL;
	struct error ignored;

	if (json_read_file(ORIGINS_PATH, FILE_CONFIG_MAX, &stored, &ignored) < 0)
		return json_object();
	return json_incref(json_ensure_object(stored, "cgroups"));
}

int freezer_freeze(uid_t uid, bool spare_visitors, struct error *err)
{
	AUTO_SWEEP struct sweep sweep = sweep_new(uid, spare_visitors);
	const int64_t deadline = clock_ms() + FREEZE_TIMEOUT_MS;
	struct error ignored;

	sweep.origins = read_origins();
	/* A process may fork while it is being moved, so this goes on until a pass finds none running. */
	for (;;) {

		sweep.count = (struct freezer_count){ 0 };
		processes_of_user(uid, visit, &sweep);
		if (sweep.count.running == 0 || clock_left(deadline) == 0)
			break;
		clock_sleep(FREEZE_POLL_MS);
	}

	AUTO_JSON json_t *stored = json_pack("{s:i, s:O}", "format", JSON_FORMAT, "cgroups", sweep.origins);

	/* Without this file, a release thaws those processes where they are. */
	if (json_object_size(sweep.origins) > 0)
		json_write_file(ORIGINS_PATH, stored, 0600, &ignored);
	if (sweep.count.running > 0)
		return error_set(err, ERROR_TIMEOUT, "%zu of the agent's processes did not freeze within %d s",
				 sweep.count.running, FREEZE_TIMEOUT_MS / 1000);
	return 0;
}

static void send_home(const struct user_process *process, void *context)
{
	const struct sweep *sweep = context;
	AUTO_FREE char *cgroup = cgroup_of_process(process->pid);
	AUTO_FREE char *pid = xasprintf("%d", process->pid);
	const char *origin = json_get_string(sweep->origins, pid);

	if (cgroup && *origin && is_within(cgroup, sweep->pen))
		control(origin, "cgroup.procs", pid);
}

int freezer_thaw(uid_t uid, struct error *err)
{
	AUTO_SWEEP struct sweep sweep = sweep_new(uid, false);
	AUTO_STRLIST struct strlist names = { 0 };
	AUTO_STRLIST struct strlist cgroups = { 0 };

	if (file_list(sweep.slice, &names, err) < 0)
		return -EIO;
	for (size_t i = 0; i < names.count; i++)
		strlist_addf(&cgroups, "%s/%s", sweep.slice, names.items[i]);
	strlist_add(&cgroups, sweep.pen);
	sweep.origins = read_origins();
	processes_of_user(uid, send_home, &sweep);
	for (size_t i = 0; i < cgroups.count; i++) {
		const int status = control(cgroups.items[i], "cgroup.freeze", "0");

		if (status < 0 && status != -ENOENT && status != -ENOTDIR)
			return error_set(err, ERROR_SYSTEM, "cannot thaw %s: %s", cgroups.items[i], strerror(-status));
	}
	rmdir(sweep.pen);
	unlink(ORIGINS_PATH);
	return 0;
}
