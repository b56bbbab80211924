#include "guard/baseline/dpkg_runs.h"

#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "guard/baseline/dpkg.h"

#define LOG_DIRECTORY "/var/log"

enum { SECOND = 1000000000 };

static void parse_line(struct dpkg_runs *runs, size_t first, const char *line)
{
	struct tm local = { .tm_isdst = -1 };
	const char *event = strptime(line, "%Y-%m-%d %H:%M:%S ", &local);
	const time_t seconds = event ? mktime(&local) : -1;

	if (seconds < 0 || seconds >= INT64_MAX / SECOND - 1)
		return;
	if (text_starts(event, "startup ")) {
		runs->items = xreallocarray(runs->items, runs->count + 1, sizeof(*runs->items));
		runs->items[runs->count++].start = (int64_t)seconds * SECOND;
	}
	if (runs->count > first)
		runs->items[runs->count - 1].end = ((int64_t)seconds + 1) * SECOND - 1;
}

void dpkg_runs_parse(struct dpkg_runs *runs, const char *log)
{
	AUTO_FREE char *copy = xstrdup(log);
	const size_t first = runs->count;

	for (char *rest = copy; rest;)
		parse_line(runs, first, strsep(&rest, "\n"));
}

void dpkg_runs_load(struct dpkg_runs *runs)
{
	AUTO_STRLIST struct strlist names = { 0 };
	struct error ignored;
	struct stat status;

	if (stat(DPKG_DIRECTORY "/status", &status) < 0 || file_list(LOG_DIRECTORY, &names, &ignored) < 0)
		return;
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *path = xasprintf(LOG_DIRECTORY "/%s", names.items[i]);
		AUTO_BUFFER struct buffer log = { 0 };

		if (text_starts(names.items[i], "dpkg.log") &&
		    process_call(ARGV("gzip", "--decompress", "--stdout", "--force", path), &log, &ignored) == 0)
			dpkg_runs_parse(runs, buffer_text(&log));
	}
	/* The log counts in seconds, but the last thing that dpkg does is to write its status. */
	for (size_t i = 0; i < runs->count; i++)
		if (runs->items[i].end > dpkg_nanoseconds(status.st_mtim))
			runs->items[i].end = dpkg_nanoseconds(status.st_mtim);
}

bool dpkg_runs_cover(const struct dpkg_runs *runs, int64_t when)
{
	for (size_t i = 0; i < runs->count; i++)
		if (when >= runs->items[i].start && when <= runs->items[i].end)
			return true;
	return false;
}
