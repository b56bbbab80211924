/*
 * No lock-out. The steps that close SSH and the inbound ports change nothing without first saving here
 * what was there. Until the laptop has logged in afresh and commits, any of three things puts it back:
 * the guard when its channel ends, a timer, or the next boot.
 */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

/* Saves what is at path, the first time that it is named, and arms the timer. */
int undo_remember(const char *path, struct error *err);

/* True if this process has made changes that wait for a commit. */
bool undo_is_armed(void);

/* Takes back this process's uncommitted changes, if it has any. */
int undo_abandon(struct error *err);

/* As undo_abandon(), and adds how that went to the message of the failure in err. */
void undo_after_failure(struct error *err);

/* Takes back what a run that died left uncommitted. The caller holds the box's lock. */
int undo_leftovers(struct error *err);
