#include "setup/baseline/baseline.h"

#include "setup/baseline/fetch.h"
#include "setup/baseline/inquiry.h"
#include "setup/baseline/report.h"
#include "setup/baseline/survey.h"
#include "setup/output.h"

struct destinations {
	struct drift *drift;
	struct storage_writer *writer;
};

static int take_fact(void *context, const char *fact, struct error *err)
{
	const struct destinations *to = context;

	if (to->writer && storage_writer_add(to->writer, fact, err) < 0)
		return -EIO;
	return drift_feed(to->drift, fact, err);
}

int survey_run(struct remote *remote, const struct record *record, const struct survey *survey, json_t **report,
	       struct error *err)
{
	AUTO_POLICY struct policy policy = { 0 };
	AUTO_DRIFT struct drift drift = { .policy = &policy };
	struct destinations to = { &drift, survey->writer };
	struct fetch fetch = { .on_fact = take_fact, .context = &to };

	if (record_policy(record, &policy, err) < 0 ||
	    (survey->path && storage_reader_open(survey->path, &drift.baseline, err) < 0) ||
	    fetch_inventory(remote, &policy, &fetch, err) < 0 || drift_finish(&drift, err) < 0 ||
	    inquiry_run(remote, record, survey->renewed, &drift, err) < 0)
		return -EIO;
	*report = report_of_drift(record->name, &drift);
	return 0;
}

int baseline_take(struct remote *remote, const struct record *record, struct error *err)
{
	AUTO_STORAGE_WRITER struct storage_writer writer = { 0 };
	AUTO_JSON json_t *report = NULL;

	if (storage_writer_open(record, &writer, err) < 0 ||
	    survey_run(remote, record, &(struct survey){ .writer = &writer }, &report, err) < 0 ||
	    storage_writer_commit(&writer, err) < 0)
		return error_wrap(err, "cannot record the baseline");
	if (!json_get_bool(report, "ok"))
		output_warning("%s: the baseline lacks what could not be read, which diff lists", record->name);
	return 0;
}

int baseline_compare(struct remote *remote, const struct record *record, const struct baseline_question *question,
		     json_t **report, struct error *err)
{
	AUTO_STORAGE_WRITER struct storage_writer writer = { 0 };
	AUTO_JSON json_t *found = NULL;
	AUTO_FREE char *path = NULL;
	const int status = storage_find(record, question->digest, &path, err);
	const struct survey survey = { path, question->adopt ? &writer : NULL, question->renewed };

	if (status < 0)
		return status;
	if ((question->adopt && storage_writer_open(record, &writer, err) < 0) ||
	    survey_run(remote, record, &survey, &found, err) < 0 ||
	    (question->adopt && json_get_bool(found, "ok") && storage_writer_commit(&writer, err) < 0))
		return -EIO;
	*report = TAKE(found);
	return 0;
}

int baseline_diff(struct remote *remote, const struct record *record, json_t **report, struct error *err)
{
	return baseline_compare(remote, record, &(struct baseline_question){ 0 }, report, err);
}
