#include "guard/workday/job.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "guard/commands.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128, EXIT_OWN_FAILURE = 255 };

static const char *home(void)
{
	const char *path = getenv("HOME");

	return path ? path : "/nonexistent";
}

int job_enter(const char *directory, struct error *err)
{
	AUTO_FREE char *path = directory[0] == '/' ? xstrdup(directory) : xasprintf("%s/work/%s", home(), directory);

	if (chdir(path) < 0)
		return error_errno(err, "cannot enter %s", path);

	AUTO_FREE char *plain = getcwd(NULL, 0);

	setenv("PWD", plain ? plain : path, 1);
	return 0;
}

char *job_state_directory(const char *name, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/.local/state/agentbox/%s", home(), name);

	return file_make_directories(path, 0700, err) < 0 ? NULL : TAKE(path);
}

pid_t job_spawn(char *const *argv, bool own_group)
{
	const pid_t child = fork();

	if (child >= 0 && own_group)
		setpgid(child, child);
	if (child != 0)
		return child;
	signal(SIGPIPE, SIG_DFL);
	execvp(argv[0], argv);

	const int number = errno;

	fprintf(stderr, "agentbox-guard: cannot run %s: %s\n", text_printable(argv[0]), strerror(number));
	_exit(number == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static volatile sig_atomic_t pending_signal;

static void note_signal(int number)
{
	pending_signal = number;
}

int job_wait(pid_t child, pid_t target)
{
	const struct sigaction noting = { .sa_handler = note_signal };
	int status = 0;

	/* A terminal sends these two to the child by itself. */
	signal(SIGINT, SIG_IGN);
	signal(SIGQUIT, SIG_IGN);
	sigaction(SIGHUP, &noting, NULL);
	sigaction(SIGTERM, &noting, NULL);
	while (waitpid(child, &status, 0) < 0) {
		if (errno != EINTR)
			return EXIT_OWN_FAILURE;
		kill(target, pending_signal);
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
}

/* Without a terminal nothing else would tell the command that the laptop has gone. */
static int job_run(char **words, struct error *err)
{
	const bool own_group = !isatty(STDIN_FILENO);

	if (job_enter(words[0], err) < 0)
		return -EIO;

	const pid_t child = job_spawn(words + 1, own_group);

	if (child < 0)
		return error_errno(err, "cannot start a process");

	const pid_t target = own_group ? -child : child;

	prctl(PR_SET_PDEATHSIG, SIGHUP);
	/* No signal comes for a parent that has gone already. */
	if (getppid() == 1)
		kill(target, SIGHUP);
	return job_wait(child, target);
}

static int dispatch(int argc, char **argv, struct error *err)
{
	static const struct {
		const char *name;
		int least;
		job_action *run;
	} actions[] = {
		{ "shell", 1, job_shell }, { "run", 2, job_run },   { "start", 2, job_start },
		{ "list", 0, job_list },   { "show", 1, job_show }, { "follow", 1, job_follow },
		{ "stop", 1, job_stop },
	};

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (argc > actions[i].least && text_equal(argv[0], actions[i].name))
			return actions[i].run(argv + 1, err);
	return error_set(
		err, ERROR_USAGE,
		"usage: job shell DIR | run DIR CMD... | start DIR CMD... | list | show ID | follow ID | stop ID");
}

int command_job(int argc, char **argv, struct error *err)
{
	const int status = dispatch(argc, argv, err);

	if (status >= 0)
		return status;

	AUTO_FREE char *message = text_printable(err->message);

	fprintf(stderr, "agentbox-guard: %s\n", message);
	return EXIT_OWN_FAILURE;
}
