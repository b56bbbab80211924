/* dnf waits for its own lock and names the holder, and rpm keeps an edited file, so neither needs help. */
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/system/package_manager.h"

#define AUTOMATIC_PATH "/etc/dnf/automatic.conf"

enum { UPDATES_AVAILABLE = 100 };

/* The default policy's packages that have other names here. ripgrep is only in EPEL. */
static const char *const translations[][2] = {
	{ "build-essential", "gcc gcc-c++ make" },
	{ "openssh-client", "openssh-clients" },
	{ "python3-venv", "python3" },
	{ "ripgrep", "" },
	{ "xz-utils", "xz" },
};

static void translate(const char *name, struct strlist *names)
{
	for (size_t i = 0; i < ARRAY_SIZE(translations); i++)
		if (text_equal(name, translations[i][0]))
			name = translations[i][1];
	strlist_split(names, name, " ");
}

static int find_missing(UNUSED struct step_run *run, const char *const *names, struct strlist *missing,
			struct error *err)
{
	AUTO_BUFFER struct buffer output = { 0 };
	AUTO_STRLIST struct strlist provided = { 0 };
	AUTO_STRLIST struct strlist wanted = { 0 };

	if (process_call(ARGV("rpm", "--query", "--all", "--queryformat", "[%{PROVIDENAME}\\n]"), &output, err) < 0)
		return -EIO;
	strlist_split(&provided, buffer_text(&output), "\n");
	for (; *names; names++)
		translate(*names, &wanted);
	for (size_t i = 0; i < wanted.count; i++)
		if (!strlist_has(&provided, wanted.items[i]))
			strlist_add_once(missing, wanted.items[i]);
	return 0;
}

static int install(struct step_run *run, const struct strlist *names, struct error *err)
{
	AUTO_STRLIST struct strlist argv = { 0 };

	strlist_extend(&argv, ARGV("dnf", "--assumeyes", "--setopt=install_weak_deps=False", "install"));
	strlist_extend(&argv, strlist_argv(names));
	return packages_run(run, "installing packages", (struct process){ .argv = strlist_argv(&argv) }, err);
}

static void keep_alive(void *context, UNUSED const char *output)
{
	request_progress(context, "%s", "");
}

static int count_upgrades(struct step_run *run, size_t *count, struct error *err)
{
	AUTO_PROCESS_RESULT struct process_result result = { 0 };
	AUTO_STRLIST struct strlist lines = { 0 };
	const struct process check = {
		.argv = ARGV("dnf", "--quiet", "--assumeyes", run->dry ? "--cacheonly" : "--refresh", "check-update"),
		.timeout_ms = PACKAGES_TIMEOUT_MS,
		.tick = keep_alive,
		.context = run->request,
	};

	request_progress(run->request, "fetching package lists");
	if (process_run(&check, &result, err) < 0)
		return -EIO;
	if (result.status != 0 && result.status != UPDATES_AVAILABLE)
		step_note(run, "Updates may be missing: %.300s",
			  result.errors.data ? text_trim(result.errors.data) : "dnf failed");
	strlist_split(&lines, result.status == UPDATES_AVAILABLE ? buffer_text(&result.output) : "", "\n");
	/* A line that goes on from the one before is indented. */
	for (size_t i = 0; i < lines.count && !text_starts(lines.items[i], "Obsoleting"); i++)
		*count += lines.items[i][0] != ' ';
	return 0;
}

static int upgrade(struct step_run *run, struct error *err)
{
	return packages_run(run, "upgrading packages",
			    (struct process){ .argv = ARGV("dnf", "--assumeyes", "upgrade") }, err);
}

/* The timer that we enable installs whatever this file selects, and by default that is everything. */
static int configure_updater(struct step_run *run, bool on, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_BUFFER struct buffer edited = { 0 };

	if (!on || !file_exists(AUTOMATIC_PATH))
		return 0;
	if (file_read(AUTOMATIC_PATH, FILE_CONFIG_MAX, &text, err) < 0)
		return -EIO;
	for (char *rest = text.data; rest && *rest;) {
		const char *line = strsep(&rest, "\n");

		buffer_printf(&edited, "%s\n", text_starts(line, "upgrade_type") ? "upgrade_type = security" : line);
	}
	return step_edit(run, AUTOMATIC_PATH, buffer_text(&edited), err);
}

const struct package_manager package_manager_dnf = {
	.find_missing = find_missing,
	.install = install,
	.count_upgrades = count_upgrades,
	.upgrade = upgrade,
	.updater = "dnf-automatic",
	.configure_updater = configure_updater,
	.updater_timers = ARGV("dnf-automatic-install.timer"),
};
