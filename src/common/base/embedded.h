/* Files that build-aux/embed compiles into a program. */
#pragma once

#include <stddef.h>

/* A table of these ends with a NULL name. */
struct embedded_file {
	const char *name; /* the path below templates/ or policies/ */
	const char *text;
};

/* The text of the named file, or NULL. */
const char *embedded_find(const struct embedded_file *table, const char *name);
