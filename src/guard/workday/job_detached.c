/*
 * Detached runs. Each is a numbered directory in ~/.local/state/agentbox/jobs with the files input, output, errors
 * and job.json: {"format":1,"id","command","started","group"}, and then "status" and "ended". The process that waits
 * for the command holds a lock on the directory, so a job that a reboot cut short is seen to be lost.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/json.h"
#include "common/base/text.h"
#include "guard/workday/job.h"

enum { EXIT_STILL_RUNNING = 75, POLL_MS = 100, STOP_GRACE_MS = 5000, ID_MAX = 1 << 30, PIPE_SIZE_MAX = 1 << 20 };

struct job {
	char *directory;
	int fd; /* of the directory */
	json_t *json;
};

#define AUTO_JOB CLEANUP(job_free)

static void job_free(struct job *job)
{
	free(job->directory);
	cleanup_close(&job->fd);
	json_decref(job->json);
}

static int save(const struct job *job, const char *time_key, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/job.json", job->directory);
	char now[CLOCK_TEXT_SIZE];

	json_object_set_new(job->json, time_key, json_string(clock_format(time(NULL), now)));
	return json_write_file(path, job->json, 0600, err);
}

static int open_directory(struct job *job, const char *jobs, unsigned long long id)
{
	job->directory = xasprintf("%s/%llu", jobs, id);
	job->fd = open(job->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return job->fd;
}

static int create(struct job *job, const char *jobs, struct error *err)
{
	for (unsigned long long id = 1; id < ID_MAX; id++) {
		AUTO_FREE char *path = xasprintf("%s/%llu", jobs, id);

		if (mkdir(path, 0700) < 0) {
			if (errno == EEXIST)
				continue;
			break;
		}
		if (open_directory(job, jobs, id) < 0 || flock(job->fd, LOCK_EX) < 0)
			break;
		job->json = json_pack("{s:i, s:I}", "format", JSON_FORMAT, "id", (json_int_t)id);
		return 0;
	}
	return error_errno(err, "cannot create a job in %s", jobs);
}

/* Copies what can be read now; negative if either side fails. */
static int copy(int from, int to)
{
	char block[65536];
	ssize_t got = 0;

	while ((got = read(from, block, sizeof(block))) > 0)
		if (file_write_all(to, block, (size_t)got) < 0)
			return -1;
	return (int)got;
}

/* Makes the job's files our standard streams, after keeping all of the present input. */
static int take_streams(const struct job *job)
{
	static const char *const names[] = { "input", "output", "errors" };

	for (int stream = 0; stream < (int)ARRAY_SIZE(names); stream++) {
		AUTO_CLOSE int fd = openat(job->fd, names[stream], O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);

		if (fd < 0 || (stream == STDIN_FILENO && (copy(stream, fd) < 0 || lseek(fd, 0, SEEK_SET) < 0)) ||
		    dup2(fd, stream) < 0)
			return -1;
	}
	return 0;
}

/* One read takes all that a pipe holds. What a full disk refuses is dropped, so that the command is not held up. */
static void relay_ready(struct pollfd *streams)
{
	static char block[PIPE_SIZE_MAX];

	poll(streams, 2, 0);
	for (int i = 0; i < 2; i++) {
		if (!streams[i].revents)
			continue;

		const ssize_t got = read(streams[i].fd, block, sizeof(block));

		if (got > 0)
			file_write_all(STDOUT_FILENO + i, block, (size_t)got);
		else
			cleanup_close(&streams[i].fd);
	}
}

/* Lasts as long as any process has the pipes. When flush is shut down, it empties them and closes its own end. */
static _Noreturn void relay(int output, int errors, int flush)
{
	struct pollfd watched[] = { { output, POLLIN, 0 }, { errors, POLLIN, 0 }, { flush, POLLIN, 0 } };

	signal(SIGHUP, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	while (watched[0].fd >= 0 || watched[1].fd >= 0) {
		poll(watched, ARRAY_SIZE(watched), -1);
		relay_ready(watched);
		if (watched[2].revents)
			cleanup_close(&watched[2].fd);
	}
	_exit(0);
}

/*
 * Puts pipes before the two output files, which "echo >/dev/stderr" would otherwise open anew and truncate. Gives the
 * socket for flush_relay(), or -1.
 */
static int start_relay(const struct job *job, int started)
{
	int output[2];
	int errors[2];
	int flush[2];

	if (pipe2(output, O_CLOEXEC) < 0 || pipe2(errors, O_CLOEXEC) < 0 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, flush) < 0)
		return -1;

	const pid_t child = fork();

	if (child == 0) {
		const int unwanted[] = { job->fd, started, output[1], errors[1], flush[1] };

		for (size_t i = 0; i < ARRAY_SIZE(unwanted); i++)
			close(unwanted[i]);
		relay(output[0], errors[0], flush[0]);
	}
	close(output[0]);
	close(errors[0]);
	close(flush[0]);
	return child < 0 || dup2(output[1], STDOUT_FILENO) < 0 || dup2(errors[1], STDERR_FILENO) < 0 ? -1 : flush[1];
}

/* Returns once all that was written so far is in the files. */
static void flush_relay(int flush)
{
	char byte = 0;

	shutdown(flush, SHUT_WR);
	while (read(flush, &byte, 1) < 0 && errno == EINTR)
		continue;
}

/* Writes a byte to started once the command runs and its record is on disk. */
static int supervise(struct job *job, char **argv, int started, struct error *err)
{
	if (setsid() < 0 || take_streams(job) < 0)
		return error_errno(err, "cannot write in %s", job->directory);
	unsetenv("SSH_AUTH_SOCK");

	AUTO_CLOSE int flush = start_relay(job, started);
	const pid_t child = flush < 0 ? -1 : job_spawn(argv, true);

	if (child < 0)
		return error_errno(err, "cannot start a process");
	json_object_set_new(job->json, "group", json_integer(child));
	if (save(job, "started", err) < 0) {
		kill(-child, SIGKILL);
		return -EIO;
	}
	file_write_all(started, "", 1);
	close(started);
	json_object_set_new(job->json, "status", json_integer(job_wait(child, -child)));
	flush_relay(flush);
	return save(job, "ended", err);
}

int job_start(char **words, struct error *err)
{
	AUTO_FREE char *jobs = job_state_directory("jobs", err);
	AUTO_STRLIST struct strlist command = { 0 };
	AUTO_JOB struct job job = { .fd = -1 };
	int ends[2];
	char byte = 0;

	if (!jobs || job_enter(words[0], err) < 0 || create(&job, jobs, err) < 0)
		return -EIO;
	strlist_extend(&command, (const char *const *)words + 1);
	json_object_set_new(job.json, "command", json_from_strlist(&command));

	const pid_t supervisor = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

	if (supervisor < 0)
		return error_errno(err, "cannot start a process");
	if (supervisor == 0)
		return supervise(&job, words + 1, ends[1], err);
	close(ends[1]);
	if (read(ends[0], &byte, 1) != 1)
		return error_set(err, ERROR_SYSTEM, "the job did not start; see %s/errors", job.directory);
	printf("\n{\"id\":%lld}\n", (long long)json_get_integer(job.json, "id"));
	return 0;
}

static bool is_running(const struct job *job)
{
	return flock(job->fd, LOCK_SH | LOCK_NB) < 0 || flock(job->fd, LOCK_UN) < 0;
}

/* Reads the record, and adds the "state": running, done or lost. */
static int refresh(struct job *job, struct error *err)
{
	AUTO_FREE char *path = xasprintf("%s/job.json", job->directory);
	const char *state = is_running(job) ? "running" : "lost";

	json_decref(TAKE(job->json));
	if (json_read_file(path, FILE_CONFIG_MAX, &job->json, err) < 0)
		return -EIO;
	json_object_set_new(job->json, "state", json_string(json_object_get(job->json, "status") ? "done" : state));
	return 0;
}

static int find(struct job *job, const char *id, struct error *err)
{
	AUTO_FREE char *jobs = job_state_directory("jobs", err);
	unsigned long long number = 0;

	if (!jobs)
		return -EIO;
	if (!text_to_number(id, ID_MAX, &number) || open_directory(job, jobs, number) < 0)
		return error_set(err, ERROR_USAGE, "there is no job %s", id);
	return refresh(job, err);
}

static int by_number(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

int job_list(UNUSED char **words, struct error *err)
{
	AUTO_FREE char *jobs = job_state_directory("jobs", err);
	AUTO_STRLIST struct strlist ids = { 0 };
	AUTO_JSON json_t *answer = json_pack("{s:[]}", "jobs");

	if (!jobs || file_list(jobs, &ids, err) < 0)
		return -EIO;
	if (ids.count > 0)
		qsort((void *)ids.items, ids.count, sizeof(*ids.items), by_number);
	for (size_t i = 0; i < ids.count; i++) {
		AUTO_JOB struct job job = { .fd = -1 };

		if (find(&job, ids.items[i], err) == 0)
			json_array_append(json_object_get(answer, "jobs"), job.json);
	}

	AUTO_FREE char *text = json_dumps(answer, JSON_COMPACT);

	printf("\n%s\n", text);
	return 0;
}

static int status_of(const struct job *job, const char *id, struct error *err)
{
	const char *state = json_get_string(job->json, "state");

	if (text_equal(state, "lost"))
		return error_set(err, ERROR_SYSTEM, "job %s left no status: it was killed, or the box restarted", id);
	if (text_equal(state, "done"))
		return (int)json_get_integer(job->json, "status");
	fprintf(stderr, "agentbox-guard: job %s is still running\n", id);
	return EXIT_STILL_RUNNING;
}

static int replay(const char *id, bool follow, struct error *err)
{
	AUTO_JOB struct job job = { .fd = -1 };

	if (find(&job, id, err) < 0)
		return -EIO;

	AUTO_CLOSE int output = openat(job.fd, "output", O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int errors = openat(job.fd, "errors", O_RDONLY | O_CLOEXEC);

	prctl(PR_SET_PDEATHSIG, SIGHUP);
	for (;;) {
		if (copy(output, STDOUT_FILENO) < 0 || copy(errors, STDERR_FILENO) < 0)
			return error_errno(err, "cannot copy the output of job %s", id);
		if (!follow || !text_equal(json_get_string(job.json, "state"), "running"))
			return status_of(&job, id, err);
		clock_sleep(POLL_MS);
		if (refresh(&job, err) < 0)
			return -EIO;
	}
}

int job_show(char **words, struct error *err)
{
	return replay(words[0], false, err);
}

int job_follow(char **words, struct error *err)
{
	return replay(words[0], true, err);
}

/* The command's children count too: one may outlast the signal that ends the command. */
static bool ends_on(const struct job *job, int signal_number)
{
	const int64_t deadline = clock_ms() + STOP_GRACE_MS;
	const pid_t group = (pid_t)json_get_integer(job->json, "group");

	if (group > 1)
		kill(-group, signal_number);
	while (is_running(job) || (group > 1 && kill(-group, 0) == 0)) {
		if (clock_left(deadline) == 0)
			return false;
		clock_sleep(POLL_MS / 5);
	}
	return true;
}

int job_stop(char **words, struct error *err)
{
	AUTO_JOB struct job job = { .fd = -1 };

	if (find(&job, words[0], err) < 0)
		return -EIO;
	/* The group of a job that is over may be another's by now. */
	if (is_running(&job) && !ends_on(&job, SIGTERM) && !ends_on(&job, SIGKILL))
		return error_set(err, ERROR_SYSTEM, "job %s does not end", words[0]);
	return 0;
}
