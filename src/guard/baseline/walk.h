/*
 * Walking a tree that others may be changing. Every step is taken from an open directory and follows no
 * link, so nothing swapped in underfoot leads elsewhere, and a path's length does not matter.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "common/base/buffer.h"

enum { WALK_DEPTH_MAX = 8192 };

struct walk_entry {
	int parent; /* a descriptor, or AT_FDCWD */
	const char *name;
	struct stat status; /* until walk_stat(), only the type that the directory lists, if it lists one */
};

struct walk {
	struct buffer path; /* of the entry being visited; empty for the root directory */
	unsigned depth;
	bool sorted; /* costs memory for the names in each open directory */
	bool stopped;
	/* Calls walk_into() itself, if it wants what is below. */
	void (*visit)(struct walk *walk, struct walk_entry *entry);
	void *context;
};

/* 0 or a negative errno. */
int walk_stat(struct walk_entry *entry);

/* Opens a regular file or a directory without waiting or following. A descriptor or a negative errno. */
int walk_open(const struct walk_entry *entry);

/* Visits everything in an open directory, and closes it. A sorted walk that fails has visited nothing there. */
int walk_into(struct walk *walk, int directory);
