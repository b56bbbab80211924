/* agentbox-guard: the part of agentbox that runs on the box. */
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "common/base/json.h"
#include "common/base/text.h"
#include "guard/commands.h"

static const struct {
	const char *name;
	guard_command *run;
	const char *summary;
} commands[] = {
	{ "denials", command_denials, "show the agent what it was refused lately" },
	{ "selftest", command_selftest, "attempt what the policy forbids, and record the result" },
	{ "checks", command_checks, "list the checks of the self-test" },
	{ "reopen", command_reopen, "from the console: lift the SSH and inbound restrictions" },
	{ "serve", command_serve, "answer agentbox-setup on standard input and output" },
	{ "undo", command_undo, "take back SSH and inbound changes that were never committed" },
	{ "load", command_load, "load the saved firewall rules" },
	{ "hold", command_hold, "keep the firewall rules in place" },
	{ "gate", command_gate, "pass the agent's DNS and TCP by name" },
	{ "job", command_job, "keep the output and status of a detached run" },
};

static void usage(FILE *stream)
{
	fputs("Usage: agentbox-guard COMMAND\n\n", stream);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(stream, "  %-10s %s\n", commands[i].name, commands[i].summary);
}

/* Root's tools are found, and speak, the same way whoever started us. */
static void settle_environment(void)
{
	if (geteuid() != 0)
		return;
	umask(022);
	setenv("PATH", "/usr/sbin:/usr/bin:/sbin:/bin", 1);
	setenv("LC_ALL", "C", 1);
	unsetenv("TMPDIR");
}

static int run(guard_command *command, int argc, char **argv)
{
	struct error err = { 0 };
	const int status = command(argc, argv, &err);

	if (status >= 0)
		return status;

	AUTO_FREE char *message = text_printable(err.message);

	fprintf(stderr, "agentbox-guard: %s\n", message);
	return (int)error_exit_status(&err);
}

int main(int argc, char **argv)
{
	const char *name = argc > 1 ? argv[1] : "";

	/* Run from a descriptor, it would be known to ps and the journal by that number. */
	prctl(PR_SET_NAME, "agentbox-guard");
	json_setup();
	settle_environment();
	signal(SIGPIPE, SIG_IGN);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (text_equal(name, commands[i].name))
			return run(commands[i].run, argc - 2, argv + 2);
	if (text_equal(name, "--version")) {
		puts("agentbox-guard " PACKAGE_VERSION);
		return EXIT_OK;
	}
	usage(text_equal(name, "--help") ? stdout : stderr);
	return text_equal(name, "--help") ? EXIT_OK : EXIT_USAGE;
}
