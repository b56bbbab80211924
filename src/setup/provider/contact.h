/*
 * Reaching a box during an operation, while its host key changes. The keys that count are the pin and
 * the operation's "host_keys": each is saved there before the box can show it.
 */
#pragma once

#include "setup/provider/provider.h"
#include "setup/ssh/remote.h"

struct contact {
	const struct command *command; /* for the ssh options */
	const char *user;	       /* NULL only to wait until sshd answers */
	bool any_host_key;	       /* for the first contact with a disk that we had replaced, and nothing else */
};

/* Starts the server if it is off, waits for its sshd, logs in, and pins the key that it showed. */
int contact_await(struct hosting *hosting, const struct contact *contact, struct remote **remote, struct error *err);

/* The admin's connection to a box that may be beyond reach: NULL then, after a warning. */
struct remote *contact_try(struct hosting *hosting);

/* work_check_discard() on what the box holds now. remote is NULL for one that cannot be reached. */
int contact_check_work(const struct hosting *hosting, struct remote *remote, struct error *err);

/*
 * operation_confirm() for a verb that erases the disk. The agent works on while the question waits, so after one
 * the box is looked at again, on a new connection that takes the place of *remote.
 */
int contact_confirm_erasing(struct hosting *hosting, const char *what, struct remote **remote, struct error *err);

/* 1 if the box has the mark that this rebuild left on the old disk, 0 if not. */
int contact_has_old_disk(const struct hosting *hosting, struct remote *remote, struct error *err);

/* Runs a task of the guard's "renew". The reference to arguments is taken; it and result may be NULL. */
int contact_task(struct remote *remote, const char *task, json_t *arguments, json_t **result, struct error *err);

/* Gives the box new host keys and a new machine id, and brings the pin and known_hosts along. */
int contact_renew(struct hosting *hosting, struct remote *remote, struct error *err);

/*
 * Copies the command without --host-key, which names a key that is about to go. If identities is not
 * empty, those take the place of its -i options.
 */
void contact_later_command(const struct command *command, const struct strlist *identities, struct command *later);

/* apply_run() by the recorded route. user is who to log in as if the box has no admin yet. */
int contact_apply(struct hosting *hosting, const struct contact *contact, const struct policy *policy, json_t **report,
		  struct error *err);
