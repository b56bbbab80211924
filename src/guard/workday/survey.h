/*
 * One walk decides what is work, so that what "work" calls unsaved is what "rescue" brings back:
 *
 *   - every git checkout in the home, its repository and its worktrees, but for the files that git ignores
 *   - every other file in the home, but for its top-level dot files and Go's cache, which belong to tools
 *   - the agent's clones in /tmp, /var/tmp and /dev/shm
 *
 * Call as the agent.
 */
#pragma once

#include <sys/stat.h>

#include "guard/request.h"
#include "guard/system/account.h"

struct survey {
	struct request *request;
	const struct account *agent;
	bool everything; /* ignored files and dot files too */
	/* Gets each file, link and directory that is work; a failure ends the walk. May be NULL. */
	int (*visit)(struct survey *survey, const char *path, const struct stat *status, struct error *err);

	struct strlist unsaved;
	struct strlist unchecked;
	struct strlist unread; /* the part of unchecked that visit did not get */
	struct strlist credentials;
};

void survey_free(struct survey *survey);

int survey_run(struct survey *survey, struct error *err);

/* Notes a path that could not be read, with errno as the reason. */
void survey_note_unread(struct survey *survey, const char *path);

/* A path as it is shown: relative if it lies in the home. Borrowed. */
const char *survey_relative(const struct survey *survey, const char *path);

/* Sets "unsaved", "unchecked" and "unread" in the request's result. */
void survey_report(const struct survey *survey);

/* Lines for a message: printable, and no more of them than a person would read. */
json_t *survey_lines(const struct strlist *lines);
