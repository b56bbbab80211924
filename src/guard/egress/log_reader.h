/* The files of the egress log as one sequence in time, which goes on as they grow and are rotated. */
#pragma once

#include "guard/egress/log_lines.h"

struct log_source {
	const char *path;
	struct log_lines older;
	struct log_lines current;
	json_t *next;
};

struct log_reader {
	struct log_source sources[3];
	size_t count;
};

#define AUTO_LOG_READER CLEANUP(log_reader_close)

/* A file that does not exist is empty; one that cannot be read is an error. */
int log_reader_open(struct log_reader *reader, bool denied_only, struct error *err);
void log_reader_close(struct log_reader *reader);

/* The next event, or NULL if there is none yet. */
json_t *log_reader_next(struct log_reader *reader);
