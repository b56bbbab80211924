#include "guard/egress/log_reader.h"

#include <sys/stat.h>

#include "common/base/alloc.h"
#include "guard/egress/log_files.h"

static bool is_open_on(const struct log_lines *lines, const char *path)
{
	struct stat opened;
	struct stat named;

	return lines->file && fstat(fileno(lines->file), &opened) == 0 && lstat(path, &named) == 0 &&
	       opened.st_ino == named.st_ino;
}

static int open_source(struct log_source *source, const char *path, struct error *err)
{
	AUTO_FREE char *older = xasprintf("%s" OLDER_LOG_SUFFIX, path);

	*source = (struct log_source){ .path = path, .current = log_lines_open(path) };
	errno = source->current.failure;
	if (errno != 0 && errno != ENOENT)
		return error_errno(err, "cannot read %s", path);
	/* It may have been rotated just now. */
	if (!is_open_on(&source->current, older))
		source->older = log_lines_open(older);
	return 0;
}

int log_reader_open(struct log_reader *reader, bool denied_only, struct error *err)
{
	static const char *const paths[] = { DENIED_LOG_PATH, FIREWALL_LOG_PATH, ALLOWED_LOG_PATH };

	for (; reader->count < ARRAY_SIZE(paths) - denied_only; reader->count++)
		if (open_source(&reader->sources[reader->count], paths[reader->count], err) < 0)
			return -EIO;
	return 0;
}

void log_reader_close(struct log_reader *reader)
{
	for (size_t i = 0; i < reader->count; i++) {
		log_lines_close(&reader->sources[i].older);
		log_lines_close(&reader->sources[i].current);
		json_decref(reader->sources[i].next);
	}
	reader->count = 0;
}

static json_t *read_source(struct log_source *source)
{
	json_t *event = log_lines_next(&source->older);

	if (event)
		return event;
	log_lines_close(&source->older);
	event = log_lines_next(&source->current);
	if (event || is_open_on(&source->current, source->path))
		return event;
	/* The file was rotated, perhaps after one more line. */
	source->older = source->current;
	source->current = log_lines_open(source->path);
	event = log_lines_next(&source->older);
	return event ? event : log_lines_next(&source->current);
}

json_t *log_reader_next(struct log_reader *reader)
{
	struct log_source *first = NULL;

	for (size_t i = 0; i < reader->count; i++) {
		struct log_source *source = &reader->sources[i];

		if (!source->next)
			source->next = read_source(source);
		if (source->next &&
		    (!first || json_get_integer(source->next, "ms") < json_get_integer(first->next, "ms")))
			first = source;
	}
	return first ? TAKE(first->next) : NULL;
}
