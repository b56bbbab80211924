/* A running guard on a box, and requests to it. All that it says is capped and timed. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"
#include "setup/command.h"
#include "setup/ssh/session.h"
#include "setup/store/record.h"

struct remote;

#define AUTO_REMOTE CLEANUP(remote_closep)

/*
 * Logs in to a recorded box as its admin, against the pinned host key, and starts our own guard: the
 * installed one if its digest is ours, else a copy that is gone when the channel closes.
 */
int remote_open(const struct command *command, struct record *record, struct remote **remote, struct error *err);
void remote_closep(struct remote **remote);

struct remote_request {
	const char *op;
	json_t *arguments; /* the reference is taken; may be NULL */
	/* Gets each item, borrowed. A negative result ends the call, and the remote is then useless. */
	int (*on_item)(void *context, json_t *item, struct error *err);
	void *context;
	int timeout_s;	  /* for the whole call: 0 means two minutes, and a negative value none */
	size_t max_bytes; /* for the whole answer: 0 means 64 MB */
};

/* Progress goes to standard error. result may be NULL. */
int remote_call(struct remote *remote, const struct remote_request *request, json_t **result, struct error *err);

/* The digest of the guard that is running there. */
const char *remote_guard_digest(const struct remote *remote);

/* Starts the guard over a session that has logged in, and takes the session over. label starts its progress lines. */
int remote_start(struct session *session, const char *label, struct remote **remote, struct error *err);
const struct session *remote_session(const struct remote *remote);
