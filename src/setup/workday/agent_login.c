#include "setup/workday/agent_login.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "setup/output.h"
#include "setup/ssh/destination.h"
#include "setup/ssh/openssh.h"
#include "setup/workday/forwarding.h"

#define GUARD_ON_BOX "/usr/local/lib/agentbox/agentbox-guard"

enum { EXIT_SSH_FAILURE = 255, EXIT_SIGNAL_BASE = 128, SHOWN_LINE_SIZE = 4096, ANSWER_TIMEOUT_MS = 10 * 60 * 1000 };

const char *agent_login_directory(const struct command *command)
{
	const char *directory = command_option(command, "--dir");

	return directory ? directory : ".";
}

static int add_ports(const struct command *command, struct strlist *argv, struct error *err)
{
	AUTO_STRLIST struct strlist given = { 0 };

	command_values(command, "--forward", &given);
	for (size_t i = 0; i < given.count; i++) {
		char *far = given.items[i];
		const char *near = strsep(&far, ":");
		uint16_t local = 0;
		uint16_t port = 0;

		if (destination_parse_port(near, &local, err) < 0 ||
		    destination_parse_port(far ? far : near, &port, err) < 0)
			return error_wrap(err, "--forward");
		strlist_addf(argv, "-Llocalhost:%u:localhost:%u", local, port);
		strlist_add_once(argv, "-oExitOnForwardFailure=yes");
		output_progress("port %u of the box is at http://localhost:%u", port, local);
	}
	return 0;
}

/* Whatever ssh_config says, nothing is forwarded but what the command line asks for. */
static int make_argv(const struct command *command, struct box *box, const char *const *action,
		     struct forwarding *forwarding, struct strlist *argv, struct error *err)
{
	AUTO_ROUTE struct route route = { 0 };
	AUTO_STRLIST struct strlist words = { 0 };
	AUTO_STRLIST struct strlist ports = { 0 };

	if (add_ports(command, &ports, err) < 0 ||
	    (command_option(command, "--host-key") && box_connect(command, box, err) < 0))
		return -EINVAL;
	remote_closep(&box->remote);
	if (route_resolve(command, &box->record, NULL, box->policy.agent.user, &route, err) < 0 ||
	    openssh_argv(&route, &box->record, argv, err) < 0 ||
	    (command_flag(command, "-A") && forwarding_start(command, box, &route, forwarding, err) < 0))
		return -EINVAL;
	strlist_extend(argv, strlist_argv(&ports));
	strlist_addf(argv, "-oForwardAgent=%s", forwarding->setting ? forwarding->setting : "no");
	/* ssh forwards no agent, not even a named one, unless it has one for itself. */
	if (forwarding->directory && (!route.agent_socket || !file_exists(route.agent_socket)))
		strlist_addf(argv, "-oIdentityAgent=%s", forwarding->setting);
	strlist_addf(argv, "-oConnectTimeout=%d", route.timeout_s);
	strlist_extend(argv, ARGV("-x", "-oRemoteCommand=none", "-oServerAliveInterval=30", "-oEscapeChar=none"));
	if (!output_is_verbose())
		strlist_add(argv, "-oLogLevel=ERROR");
	if (!isatty(STDIN_FILENO) && !isatty(STDERR_FILENO))
		strlist_add(argv, "-oBatchMode=yes");
	strlist_extend(&words, ARGV(GUARD_ON_BOX, "job"));
	strlist_extend(&words, action);

	AUTO_FREE char *line = text_shell_line(strlist_argv(&words));

	strlist_extend(argv, ARGV("--", route.destination));
	strlist_addf(argv, "exec %s", line);
	return 0;
}

static void add_stream_option(const struct strlist *plain, enum login_streams streams, struct strlist *argv)
{
	strlist_add(argv, plain->items[0]);
	strlist_add(argv, streams == LOGIN_TERMINAL ? "-t" : streams == LOGIN_PLAIN ? "-T" : "-Tn");
	strlist_extend(argv, strlist_argv(plain) + 1);
}

static void show_printable(int fd)
{
	FILE *stream = fdopen(fd, "r");
	char line[SHOWN_LINE_SIZE];

	while (stream && fgets(line, sizeof(line), stream)) {
		for (char *tab = strchr(line, '\t'); tab; tab = strchr(tab, '\t'))
			*tab = ' ';
		line[strcspn(line, "\n")] = '\0';
		output_line("%s", line);
		fflush(stdout);
	}
	if (stream)
		fclose(stream);
}

static pid_t running_ssh;

static void pass_on(int number)
{
	kill(running_ssh, number);
}

/* We outlive ssh, so that a key agent of ours ends with it. */
static int wait_for_ssh(pid_t child, int output)
{
	static const int signals[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP };
	const struct sigaction passing = { .sa_handler = pass_on, .sa_flags = SA_RESTART };
	int status = 0;

	running_ssh = child;
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		sigaction(signals[i], &passing, NULL);
	if (output >= 0)
		show_printable(output);
	if (waitpid(child, &status, 0) < 0)
		return EXIT_SSH_FAILURE;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_SIGNAL_BASE + WTERMSIG(status);
}

static int run_ssh(const struct strlist *argv, bool printable, struct error *err)
{
	int ends[2] = { -1, -1 };
	const pid_t child = printable && pipe(ends) < 0 ? -1 : fork();

	if (child < 0)
		return error_errno(err, "cannot run ssh");
	if (child == 0) {
		signal(SIGPIPE, SIG_DFL);
		if (!printable || (dup2(ends[1], STDOUT_FILENO) >= 0 && dup2(ends[1], STDERR_FILENO) >= 0))
			execvp(argv->items[0], argv->items);
		perror("agentbox-setup: cannot run ssh");
		_exit(EXIT_SSH_FAILURE);
	}
	cleanup_close(&ends[1]);
	return wait_for_ssh(child, ends[0]);
}

int agent_login_run(const struct command *command, struct box *box, const char *const *action,
		    enum login_streams streams, struct error *err)
{
	CLEANUP(forwarding_end) struct forwarding forwarding = { 0 };
	AUTO_STRLIST struct strlist plain = { 0 };
	AUTO_STRLIST struct strlist argv = { 0 };

	if (make_argv(command, box, action, &forwarding, &plain, err) < 0)
		return -EINVAL;
	add_stream_option(&plain, streams, &argv);
	return run_ssh(&argv, streams == LOGIN_PRINTABLE, err);
}

static int give_input(void *context)
{
	const int *input = context;

	return *input < 0 ? 0 : dup2(*input, STDIN_FILENO);
}

/* The answer is the last line: the agent's start-up files may print before it. */
static json_t *parse_answer(struct buffer *output)
{
	const char *text = output->data ? text_trim(output->data) : "";
	const char *newline = strrchr(text, '\n');

	return json_loads(newline ? newline : text, 0, NULL);
}

int agent_login_ask(const struct command *command, struct box *box, const char *const *action, bool with_input,
		    json_t **answer, struct error *err)
{
	CLEANUP(forwarding_end) struct forwarding forwarding = { 0 };
	AUTO_STRLIST struct strlist plain = { 0 };
	AUTO_STRLIST struct strlist argv = { 0 };
	AUTO_BUFFER struct buffer output = { 0 };
	AUTO_CLOSE int input = with_input ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3) : -1;

	if (make_argv(command, box, action, &forwarding, &plain, err) < 0)
		return -EINVAL;
	add_stream_option(&plain, LOGIN_PLAIN, &argv);

	const struct process ssh = {
		.argv = strlist_argv(&argv), .timeout_ms = ANSWER_TIMEOUT_MS, .prepare = give_input, .context = &input
	};

	if (process_check(&ssh, &output, err) < 0)
		return error_wrap(err, "%s", box->record.name);
	*answer = parse_answer(&output);
	return *answer ? 0 : error_set(err, ERROR_PROTOCOL, "%s: the box's answer is not JSON", box->record.name);
}
