#include "setup/apply/proof.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "common/base/clock.h"
#include "setup/ssh/elevate.h"

/* sshd refuses connections for a moment after a reload. */
enum { PROOF_RETRY_MS = 5000, PROOF_PAUSE_MS = 10 };

static int prove_once(const struct route *route, const char *pin, const struct strlist *keys, bool closed,
		      struct error *err)
{
	AUTO_SESSION struct session session = { 0 };
	AUTO_ELEVATED struct elevated shell = { 0 };
	unsigned methods = 0;

	if (session_connect(route, &(struct trust){ .pin = pin }, &session, err) < 0 ||
	    (closed && session_methods(&session, &methods, err) < 0))
		return -EIO;
	/* The old daemon may have taken this connection just before it read its configuration again. */
	if (closed && methods != SSH_AUTH_METHOD_PUBLICKEY)
		return error_set(err, ERROR_CONNECT, "sshd still offers other ways to log in than keys");
	if (session_login(&session, route, &(struct login){ .preferred = keys }, err) < 0)
		return -EIO;
	return elevated_start(&session, ":", false, &shell, err);
}

int proof_make(const struct access *access, const struct policy *policy, bool closed, struct error *err)
{
	const int64_t deadline = clock_ms() + PROOF_RETRY_MS;

	for (int pause = PROOF_PAUSE_MS; prove_once(&access->route, access->pin, &policy->admin.keys, closed, err) < 0;
	     pause *= 2) {
		/* A refused login is never repeated: sshd would shut our address out. */
		if (err->code != ERROR_CONNECT || clock_left(deadline) == 0)
			return error_wrap(err, "a new login as %s does not work", policy->admin.user);
		clock_sleep(pause);
	}
	return 0;
}

void proof_begin(struct proof *proof, const struct access *access, const struct policy *policy)
{
	int ends[2];

	fflush(NULL);
	if (pipe(ends) < 0)
		return;

	const pid_t child = fork();

	if (child == 0) {
		struct error err = { 0 };

		/* The box must see the first connection end when the parent does. */
		close(ssh_get_fd(remote_session(access->remote)->ssh));
		if (proof_make(access, policy, false, &err) == 0)
			_exit(EXIT_OK);
		file_write_all(ends[1], &err, sizeof(err));
		_exit(EXIT_UNABLE);
	}
	close(ends[1]);
	if (child < 0)
		close(ends[0]);
	else
		*proof = (struct proof){ child, ends[0] };
}

int proof_finish(struct proof *proof, struct error *err)
{
	int status = -1;

	waitpid(proof->child, &status, 0);
	proof->child = 0;

	AUTO_CLOSE int reason = proof->reason;

	if (status == 0)
		return 0;
	if (WIFEXITED(status) && read(reason, err, sizeof(*err)) == (ssize_t)sizeof(*err))
		return -EIO;
	return error_set(err, ERROR_SYSTEM, "the new login as the admin was cut short");
}

void proof_cancel(struct proof *proof)
{
	struct error ignored;

	if (proof->child == 0)
		return;
	kill(proof->child, SIGTERM);
	proof_finish(proof, &ignored);
}
