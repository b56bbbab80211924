/*
 * The agent's tmux. Its panes outlive any one login, so they reach a forwarded key through a link, which always
 * points at the newest login that still has one.
 */
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "guard/workday/job.h"

#define LINK_NAME "current"

static void point_at_newest(const char *directory)
{
	AUTO_FREE char *link = xasprintf("%s/" LINK_NAME, directory);
	AUTO_FREE char *unfinished = xasprintf("%s/.%d", directory, getpid());
	AUTO_STRLIST struct strlist logins = { 0 };
	const char *newest = NULL;
	struct error ignored;

	file_list(directory, &logins, &ignored);
	strlist_remove(&logins, LINK_NAME);
	for (size_t i = 0; i < logins.count; i++) {
		AUTO_FREE char *login = xasprintf("%s/%s", directory, logins.items[i]);

		if (access(login, F_OK) == 0)
			newest = logins.items[i];
		else
			unlink(login);
	}
	if (!newest || symlink(newest, unfinished) < 0 || rename(unfinished, link) < 0)
		unlink(link);
}

/* Returns the path under which this login is noted, or NULL if it has no key. */
static char *join_logins(const char *directory)
{
	const char *socket = getenv("SSH_AUTH_SOCK");
	AUTO_FREE char *link = xasprintf("%s/" LINK_NAME, directory);
	AUTO_FREE char *login = xasprintf("%s/%012lld.%010d", directory, (long long)time(NULL), getpid());
	const bool noted = socket && symlink(socket, login) == 0;

	point_at_newest(directory);
	setenv("SSH_AUTH_SOCK", link, 1);
	return noted ? TAKE(login) : NULL;
}

/* tmux refuses a terminal that the box has never heard of, and new ones appear faster than Debian does. */
static void settle_terminal(void)
{
	struct error ignored;

	if (process_on_path("infocmp") && process_call(ARGV("infocmp"), NULL, &ignored) < 0)
		setenv("TERM", "xterm-256color", 1);
}

static int attach(void)
{
	const char *shell = getenv("SHELL");
	const char *const *tmux = ARGV("tmux", "-u", "new-session", "-A", "-s", "work");
	const char *const *plain = ARGV(shell ? shell : "/bin/sh", "-l");
	const bool has_tmux = process_on_path("tmux");

	if (!has_tmux)
		fputs("agentbox-guard: the box has no tmux, so this shell ends with the connection\n", stderr);

	const pid_t child = job_spawn((char *const *)(has_tmux ? tmux : plain), false);

	return child < 0 ? -1 : job_wait(child, child);
}

int job_shell(char **words, struct error *err)
{
	struct error ignored;

	if (job_enter(words[0], err) < 0)
		return -EIO;
	settle_terminal();

	/* A full disk costs the link, not the shell. */
	AUTO_FREE char *directory = job_state_directory("keys", &ignored);
	AUTO_FREE char *login = directory ? join_logins(directory) : NULL;
	const int status = attach();

	if (status < 0)
		return error_errno(err, "cannot start a process");
	if (login) {
		unlink(login);
		point_at_newest(directory);
	}
	return status;
}
