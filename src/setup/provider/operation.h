/* The record's note of a create, snapshot, rebuild or destroy in progress, from which a later run resumes. */
#pragma once

#include "setup/provider/provider.h"

/* True if the record holds an unfinished operation of this verb. */
bool operation_is(const struct hosting *hosting, const char *verb);

/*
 * 1 if the record holds an operation of this command's verb that has passed the point of no return,
 * and so must be finished as it was begun. 0 if the command starts from the beginning, checks included.
 */
int operation_resumes(struct hosting *hosting, struct error *err);

/* ERROR_REFUSED if an operation of another verb has been sent and not finished. */
int operation_check_none(const struct hosting *hosting, struct error *err);

/* Puts a new operation in the place of any other, in memory only. */
int operation_begin(struct hosting *hosting, struct error *err);

/* Sets a member, whose reference is taken, and saves the record. */
int operation_note(struct hosting *hosting, const char *member, json_t *value, struct error *err);

/* Saves the time in "sent". Call it right before what cannot be undone. */
int operation_sending(struct hosting *hosting, struct error *err);
bool operation_was_sent(const struct hosting *hosting);

/* Notes that what was sent had no effect, so that the next run starts over. A failed save is only slower. */
void operation_unsend(struct hosting *hosting);

/* Removes the operation, and saves the record. */
int operation_end(struct hosting *hosting, struct error *err);

#define OPERATION_CANCEL_OPTION                                                       \
	{                                                                             \
		"--cancel", NULL, "give up a run that did not finish; undoes nothing" \
	}

/* Succeeds with --yes, or with a yes typed at the terminal. what completes "This will ...". */
int operation_confirm(const struct hosting *hosting, const char *what, struct error *err);

/* Names the box in the error, and says how to go on if something was sent. Negative. */
int operation_failed(const struct hosting *hosting, struct error *err);

/* A verb's whole run on the box that the command names: opens it as hosting_open() does, then cancels or calls run. */
int operation_run(const struct command *command, const struct provider *provider,
		  int (*run)(struct hosting *hosting, struct error *err), struct error *err);
