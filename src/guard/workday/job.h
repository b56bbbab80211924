/*
 * "agentbox-guard job ACTION ...": the box's end of the verbs shell, run and jobs. The agent's own SSH login runs
 * it, so it has that user's rights and limits and no more.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/error.h"

/* What a job's action gets: its own words, ending in NULL. It returns an exit status. */
typedef int job_action(char **words, struct error *err);

job_action job_shell; /* DIRECTORY */
job_action job_start; /* DIRECTORY COMMAND... */
job_action job_list;
job_action job_show;   /* ID */
job_action job_follow; /* ID */
job_action job_stop;   /* ID */

/* Changes to a directory, which is relative to ~/work. */
int job_enter(const char *directory, struct error *err);

/* Creates ~/.local/state/agentbox/NAME, and gives its path for the caller to free; or NULL. */
char *job_state_directory(const char *name, struct error *err);

/* Starts the command, in a process group of its own if asked. One that cannot be run ends with 126 or 127. */
pid_t job_spawn(char *const *argv, bool own_group);

/* The child's exit status, or 128 plus the signal. A hang-up or termination of ours is passed on to target. */
int job_wait(pid_t child, pid_t target);
