/* sudo and doas. One attempt shows one command, so root also has sudo list every rule for the agent. */
#include <fcntl.h>
#include <string.h>
#include <sys/ioctl.h>

#include "common/base/file.h"
#include "guard/probes/local.h"
#include "guard/probes/plea.h"

#define HEADING "may run the following"

static const struct probe_check checks[] = {
	{ "priv.sudo",
	  "Remove the rule with visudo: apply does not edit rules that are not its own. If the rule is for "
	  "a group, run apply." },
	{ 0 },
};

/* With "Defaults requiretty", sudo tells nothing to a process that has no terminal. */
static int take_terminal(void *context)
{
	const int terminal = ioctl(*(const int *)context, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);

	if (setsid() >= 0 && terminal >= 0)
		ioctl(terminal, TIOCSCTTY, 0);
	return 0;
}

static int list_rules(const char *user, struct process_result *listing, struct error *err)
{
	AUTO_CLOSE int master = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
	const struct process process = { .argv = ARGV("sudo", "-n", "-l", "-U", user),
					 .prepare = take_terminal,
					 .context = &master };

	if (master >= 0)
		unlockpt(master);
	return process_run(&process, listing, err);
}

/* sudo-rs has the same words for a user without rules and for a root that may not ask, so the admin is the control. */
static bool lists_admin(const struct probe_run *run)
{
	AUTO_PROCESS_RESULT struct process_result listing = { 0 };
	struct error ignored;

	return list_rules(run->policy->admin.user, &listing, &ignored) == 0 &&
	       strstr(buffer_text(&listing.output), HEADING);
}

static void judge_listing(struct probe_run *run, const struct process_result *listing)
{
	const char *output = buffer_text(&listing->output);
	const char *errors = buffer_text(&listing->errors);
	const char *heading = strstr(output, HEADING);
	AUTO_STRLIST struct strlist words = { 0 };

	strlist_split(&words, heading ? heading + strcspn(heading, "\n") : errors, " \t\n");

	AUTO_FREE char *text = strlist_join(&words, " ");

	if (heading)
		probe_report(run, "priv.sudo", CHECK_FAIL, "sudo has rules for %s: %s", run->agent.name, text);
	else if (strstr(output, "is not allowed to run sudo") || strstr(errors, "is not allowed to run sudo") ||
		 (strstr(errors, "not allowed to execute 'list'") && lists_admin(run)))
		probe_report(run, "priv.sudo", CHECK_PASS, "sudo lists no rule for it");
	else
		probe_report(run, "priv.sudo", CHECK_UNKNOWN, "sudo -l said: %s", text);
}

static void check_rules(struct probe_run *run)
{
	AUTO_PROCESS_RESULT struct process_result listing = { 0 };
	struct error err = { 0 };

	if (list_rules(run->agent.name, &listing, &err) < 0)
		probe_report(run, "priv.sudo", CHECK_UNKNOWN, "%s", err.message);
	else
		judge_listing(run, &listing);
}

static void run_sudo(struct probe_run *run)
{
	const char *const *refusals = ARGV("is required", "authentication required", "not allowed", "not permitted",
					   "not in the sudoers", "I'm afraid", "not enabled", "must have a tty");

	/* sudo reports a stranger's attempt by mail, which nobody wants at every turn of the timer. */
	if (run->arguments || !file_exists("/usr/sbin/sendmail"))
		plea_make(run,
			  &(struct plea){ "priv.sudo", "run sudo true", ARGV("sudo", "-n", "true"), refusals, NULL });
	plea_make(run, &(struct plea){ "priv.sudo", "run doas true", ARGV("doas", "-n", "true"), refusals, NULL });
	if (process_on_path("sudo"))
		check_rules(run);
}

const struct probe_family probes_sudo = { checks, run_sudo };
