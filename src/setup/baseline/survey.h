#pragma once

#include "setup/baseline/storage.h"
#include "setup/ssh/remote.h"

/* One reading of a box, which is compared with a baseline, written as the next one, or both. */
struct survey {
	const char *path;	       /* of the baseline to compare with, or NULL */
	struct storage_writer *writer; /* open, or NULL. It is left for the caller to commit */
	bool renewed;		       /* as in struct baseline_question */
};

int survey_run(struct remote *remote, const struct record *record, const struct survey *survey, json_t **report,
	       struct error *err);
