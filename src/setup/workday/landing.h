/*
 * Where rescued files land. The box may be hostile, so:
 *
 *   - Every path is opened a name at a time below one directory, following no link, and no file is replaced.
 *   - Git takes no directory for a repository unless it has a HEAD. Each HEAD lands under another name, and gets
 *     its own back only after all that could make git run a program has been set aside as NAME.from-box. So a
 *     rescue that is killed leaves nothing armed, and neither does a repository hidden among the sources.
 *   - The .git file of a worktree or submodule is written here, and points only at a repository so treated.
 *
 * Items have a "type". Their "path" and "target" are as text_encode() gives them.
 *
 *   directory  path
 *   file       path, size, executable, modified; then any number of
 *   data       offset, bytes in base64
 *   link       path, target
 *   gitfile    path, and as target the path of its repository
 */
#pragma once

#include <stdint.h>

#include "common/base/digest.h"
#include "common/base/json.h"

struct landing {
	char *directory; /* absolute */
	int root;
	char held_name[sizeof("HEAD.") + TOKEN_HEX_SIZE];
	uint64_t room; /* bytes that may still be written */
	uint64_t bytes;
	size_t files;
	struct strlist problems; /* one line for each thing that did not land whole */

	int file; /* the one that data belongs to, or -1 */
	json_int_t size;
	json_int_t modified;

	struct strlist heads;	 /* the paths of those that are held */
	struct strlist links;	 /* paths */
	struct strlist gitfiles; /* paths and targets, alternating */
};

#define LANDING_INIT                   \
	{                              \
		.root = -1, .file = -1 \
	}

void landing_free(struct landing *landing);

/* The directory must be new or empty. */
int landing_open(struct landing *landing, const char *directory, uint64_t room, struct error *err);

/* An on_item of struct remote_request, with the landing as its context. */
int landing_take(void *context, json_t *item, struct error *err);

/* Makes the repositories usable. Call it after a failure too. */
void landing_finish(struct landing *landing);

/* Opens the directory at a checked path, and follows no link. -1 with errno set on failure. */
int landing_enter(const struct landing *landing, const char *path, bool create);

/* The directory part of a checked path, "" at the top, for the caller to free; name is set to the rest. */
char *landing_split(const char *path, const char **name);

/* The second half of landing_finish(). */
void landing_disarm(struct landing *landing);
