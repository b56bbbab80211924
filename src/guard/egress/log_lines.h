/* Files of one JSON object a line. Root reads some that the gate's user owns, so it trusts nothing about them. */
#pragma once

#include <stdio.h>

#include "common/base/json.h"

struct log_lines {
	FILE *file;  /* NULL reads as empty */
	int failure; /* why, as an errno */
};

#define AUTO_LOG_LINES CLEANUP(log_lines_close)

/* Opens nothing but a regular file, and through no link. */
struct log_lines log_lines_open(const char *path);
void log_lines_close(struct log_lines *lines);

/* The next whole line, or NULL if there is none yet. A damaged line is skipped. */
json_t *log_lines_next(struct log_lines *lines);

/* The file's size before the line, or -1. It is opened for each line, so removing it does no harm. */
off_t log_lines_append(const char *path, const json_t *line);
