/* The step firewall.routes. Each route is closed to the agent alone where the service allows that. */
#include "guard/firewall/routes.h"

#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/firewall/acl.h"
#include "guard/firewall/inputs.h"
#include "guard/steps/steps.h"
#include "guard/system/unit.h"

#define TMPFILES_PATH "/etc/tmpfiles.d/agentbox-routes.conf"
#define BUS_POLICY_PATH "/etc/dbus-1/system.d/agentbox.conf"
#define APT_HOOK_DIRECTORY "/etc/apt/apt.conf.d"
#define SNAPD_DROP_IN_PATH "/etc/systemd/system/snapd.socket.d/agentbox.conf"
#define SUDOERS_PATH "/etc/sudoers.d/zz-agentbox-routes"
#define NSCD_CONFIG_PATH "/etc/nscd.conf"
#define STUB_RESOLV_CONF RESOLVED_DIRECTORY "/stub-resolv.conf"

void routes_mail_programs(struct strlist *paths)
{
	static const char *const names[] = {
		"/usr/sbin/sendmail",	      "/usr/sbin/exim4", "/usr/sbin/exim",
		"/usr/sbin/postdrop",	      "/usr/sbin/dma",	 "/usr/sbin/ssmtp",
		"/usr/sbin/nullmailer-queue",
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO_FREE char *path = realpath(names[i], NULL);
		struct stat status;

		if (path && stat(path, &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)))
			strlist_add_once(paths, path);
	}
}

char *routes_nscd_without_hosts(const char *config)
{
	struct buffer text = { 0 };

	while (*config) {
		const size_t length = strcspn(config, "\n");
		AUTO_BUFFER struct buffer line = { 0 };
		AUTO_STRLIST struct strlist words = { 0 };

		buffer_add(&line, config, length);
		strlist_split(&words, buffer_text(&line), " \t\r#");
		if (line.length > 0 && line.data[strspn(line.data, " \t")] != '#' && words.count >= 3 &&
		    text_equal(words.items[0], "enable-cache") && text_equal(words.items[1], "hosts") &&
		    !text_equal(words.items[2], "no"))
			buffer_add_text(&text, "\tenable-cache\t\thosts\t\tno");
		else
			buffer_add(&text, config, length);
		config += length;
		if (*config)
			buffer_add(&text, config++, 1);
	}
	return buffer_take(&text);
}

/* Programs of the agent's have to be able to read which resolver to ask. */
static int unlink_resolv_conf(struct step_run *run, UNUSED uid_t agent, struct error *err)
{
	AUTO_FREE char *target = realpath(RESOLV_CONF_PATH, NULL);
	AUTO_BUFFER struct buffer stub = { 0 };
	AUTO_STRLIST struct strlist lines = { 0 };
	AUTO_STRLIST struct strlist settings = { 0 };

	if (!target || !text_starts(target, RESOLVED_DIRECTORY "/"))
		return 0;
	if (file_read(STUB_RESOLV_CONF, FILE_CONFIG_MAX, &stub, err) < 0)
		return -EIO;
	strlist_split(&lines, buffer_text(&stub), "\n");
	for (size_t i = 0; i < lines.count; i++)
		if (lines.items[i][0] != '#')
			strlist_add(&settings, lines.items[i]);
	if (!strlist_has(&settings, "nameserver 127.0.0.53"))
		step_note(run,
			  "resolved's stub listener is off, so %s now holds today's servers and will not follow DHCP",
			  RESOLV_CONF_PATH);

	AUTO_FREE char *joined = strlist_join(&settings, "\n");

	return step_template(run, RESOLV_CONF_PATH, "routes/resolv.conf", VARIABLES("setting_lines", joined), 0644,
			     err);
}

/* A file system without ACLs is no reason to stop: the route's own check then fails, and says so. */
static void deny_now(struct step_run *run, const char *path, uid_t agent)
{
	AUTO_BUFFER struct buffer acl = { 0 };
	struct error problem;
	const int needed = file_exists(path) ? acl_plan_denial(path, agent, &acl, &problem) : 0;

	if (needed < 0 ||
	    (needed > 0 && step_change(run, "close %s to the agent", path) && acl_write(path, &acl, &problem) < 0))
		step_note(run, "%s", problem.message);
}

static int close_paths(struct step_run *run, uid_t agent, struct error *err)
{
	static const char *const directories[] = { RESOLVED_DIRECTORY, SSH_SOCKET_DIRECTORY };
	AUTO_STRLIST struct strlist paths = { 0 };
	AUTO_STRLIST struct strlist rules = { 0 };
	struct stat status;

	/* The directory, not the socket, which is made anew at each start. It has to exist before the service runs. */
	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		if (stat(directories[i], &status) < 0)
			continue;
		strlist_addf(&rules, "d %s 0755 %u %u", directories[i], status.st_uid, status.st_gid);
		strlist_add(&paths, directories[i]);
	}
	strlist_extend(&paths, ARGV(SNAPD_SOCKET, SNAPD_SNAP_SOCKET));
	routes_mail_programs(&paths);
	for (size_t i = 0; i < paths.count; i++) {
		strlist_addf(&rules, "a+ %s - - - - u:%u:---", paths.items[i], agent);
		deny_now(run, paths.items[i], agent);
	}

	AUTO_FREE char *joined = strlist_join(&rules, "\n");

	return step_template(run, TMPFILES_PATH, "routes/tmpfiles.conf", VARIABLES("rule_lines", joined), 0644, err);
}

static int keep_mail_closed(struct step_run *run, UNUSED uid_t agent, struct error *err)
{
	AUTO_STRLIST struct strlist programs = { 0 };

	routes_mail_programs(&programs);
	if (programs.count == 0 || !file_exists(APT_HOOK_DIRECTORY))
		return 0;
	return step_template(run, APT_HOOK_DIRECTORY "/80agentbox-routes", "routes/apt.conf",
			     VARIABLES("tmpfiles", TMPFILES_PATH), 0644, err);
}

static int keep_snapd_closed(struct step_run *run, UNUSED uid_t agent, struct error *err)
{
	if (!file_exists(SNAPD_SOCKET))
		return 0;

	const int written = step_template(run, SNAPD_DROP_IN_PATH, "routes/snapd.conf",
					  VARIABLES("tmpfiles", TMPFILES_PATH), 0644, err);

	return written > 0 ? step_units_changed(run, err) : written;
}

static int close_bus(struct step_run *run, uid_t agent, struct error *err)
{
	/* The bus looks a name up only when it reads the file, and would not notice a new uid. */
	AUTO_FREE char *uid = xasprintf("%u", agent);
	const int written = step_template(run, BUS_POLICY_PATH, "routes/dbus.conf", VARIABLES("uid", uid), 0644, err);
	struct error problem;

	/* The bus notices by itself, but only in time, and only in a directory that it already knew. */
	if (written > 0 && !run->dry && file_exists(SYSTEM_BUS_SOCKET) &&
	    process_call(ARGV("busctl", "call", "org.freedesktop.DBus", "/org/freedesktop/DBus", "org.freedesktop.DBus",
			      "ReloadConfig"),
			 NULL, &problem) < 0)
		step_note(run, "the system bus did not reload its policy: %s", problem.message);
	return written;
}

static int close_nscd(struct step_run *run, UNUSED uid_t agent, struct error *err)
{
	AUTO_BUFFER struct buffer config = { 0 };

	if (file_read_optional(NSCD_CONFIG_PATH, &config, err) < 0)
		return -EIO;
	if (config.length == 0)
		return 0;

	AUTO_FREE char *closed = routes_nscd_without_hosts(config.data);
	const int edited = step_edit(run, NSCD_CONFIG_PATH, closed, err);

	if (edited < 0 || !unit_is_active("nscd.service"))
		return edited;
	return step_unit_running(run, "nscd.service", edited > 0, err);
}

static int close_sudo(struct step_run *run, UNUSED uid_t agent, struct error *err)
{
	AUTO_FREE char *text = NULL;
	struct error problem;

	if (template_render("routes/sudoers", VARIABLES("user", run->policy->agent.user), &text, err) < 0)
		return -EINVAL;

	const struct process check = { .argv = ARGV("visudo", "-cqf", "-"), .input = text };

	/* A line that this sudo cannot read could cost the admin the use of it. One without fqdn has no such route. */
	if (!file_exists(SUDOERS_PATH) && process_check(&check, NULL, &problem) < 0)
		return 0;
	return step_file(run, SUDOERS_PATH, text, ROOT_MODE(0440), err);
}

static int close_protocols(struct step_run *run, UNUSED uid_t agent, struct error *err)
{
	return step_template(run, ROUTES_MODPROBE_PATH, "routes/modprobe.conf", NULL, 0644, err);
}

static int converge(struct step_run *run, struct error *err)
{
	static int (*const closers[])(struct step_run *, uid_t, struct error *) = {
		unlink_resolv_conf, close_paths, keep_mail_closed, keep_snapd_closed,
		close_bus,	    close_nscd,	 close_sudo,	   close_protocols,
	};
	struct account agent;
	const int found = account_find(run->policy->agent.user, &agent, err);

	if (found == -ENOENT && run->dry) {
		step_change(run, "close the resolver's, mail's and snapd's routes to the agent");
		return 1;
	}
	if (found < 0)
		return found;
	for (size_t i = 0; i < ARRAY_SIZE(closers); i++)
		if (closers[i](run, agent.uid, err) < 0)
			return -EIO;
	return 0;
}

const struct step step_firewall_routes = { "firewall.routes", PHASE_PREPARE, converge };
