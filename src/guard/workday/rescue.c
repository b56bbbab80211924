/*
 * The "rescue" request: {"user","all"}. Sends what the survey calls work, as the agent, in the items that
 * setup/workday/landing.h describes. No program but a git that cannot start others is run.
 */
#include <fcntl.h>
#include <limits.h>
#include <nettle/base64.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/requests.h"
#include "guard/workday/agent_call.h"
#include "guard/workday/survey.h"

enum { BLOCK_SIZE = 96 << 10 };

static json_t *encoded(const char *text)
{
	AUTO_FREE char *safe = text_encode(text, strlen(text));

	return json_string(safe);
}

/* Where a path of the box goes in the laptop's directory. */
static json_t *place_of(const struct survey *survey, const char *path)
{
	const char *relative = text_equal(path, survey->agent->home) ? "" : survey_relative(survey, path);
	AUTO_FREE char *place = xasprintf("%s%s", relative[0] == '/' ? "outside-home" : "", relative);

	return encoded(place);
}

static int send_item(struct survey *survey, json_t *item, struct error *err)
{
	return request_item(survey->request, item) ? 0 : error_set(err, ERROR_CONNECT, "the laptop has gone");
}

static int send_entry(struct survey *survey, const char *path, json_t *entry, struct error *err)
{
	json_object_set_new(entry, "path", place_of(survey, path));
	return send_item(survey, entry, err);
}

/* Holes are left out, so a huge sparse file costs nothing. What is appended meanwhile is not waited for. */
static int send_contents(struct survey *survey, const char *path, int fd, off_t size, struct error *err)
{
	static uint8_t block[BLOCK_SIZE];
	static char text[BASE64_ENCODE_RAW_LENGTH(BLOCK_SIZE)];

	for (off_t at = 0; at < size;) {
		const off_t data = lseek(fd, at, SEEK_DATA);

		if (data >= size || (data < 0 && errno == ENXIO))
			break;
		at = data < 0 ? at : data;

		const ssize_t got = pread(fd, block, size - at < BLOCK_SIZE ? (size_t)(size - at) : BLOCK_SIZE, at);

		if (got < 0)
			survey_note_unread(survey, path);
		if (got <= 0)
			break;
		base64_encode_raw(text, (size_t)got, block);
		if (send_item(survey,
			      json_pack("{s:s, s:I, s:s%}", "type", "data", "offset", (json_int_t)at, "bytes", text,
					(size_t)BASE64_ENCODE_RAW_LENGTH(got)),
			      err) < 0)
			return -EIO;
		at += got;
	}
	return 0;
}

/* The repository that a .git file or link stands for, or NULL. */
static char *repository_behind(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	AUTO_FREE char *parent = file_parent(path);
	char text[PATH_MAX] = { 0 };

	if (fd >= 0 && read(fd, text, sizeof(text) - 1) < 0 && errno == EISDIR)
		return realpath(path, NULL);
	if (!text_starts(text, "gitdir: "))
		return NULL;

	const char *target = text_trim(text + strlen("gitdir: "));
	AUTO_FREE char *whole = target[0] == '/' ? xstrdup(target) : xasprintf("%s/%s", parent, target);

	return realpath(whole, NULL);
}

static int send_file(struct survey *survey, const char *path, struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW | O_CLOEXEC);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0) {
		survey_note_unread(survey, path);
		return 0;
	}

	json_t *entry = json_pack("{s:s, s:b, s:I, s:I}", "type", "file", "executable", status.st_mode & S_IXUSR,
				  "size", (json_int_t)status.st_size, "modified", (json_int_t)status.st_mtime);

	return send_entry(survey, path, entry, err) < 0 ? -EIO : send_contents(survey, path, fd, status.st_size, err);
}

static int send_link(struct survey *survey, const char *path, struct error *err)
{
	char target[PATH_MAX] = { 0 };

	if (readlink(path, target, sizeof(target) - 1) < 0) {
		survey_note_unread(survey, path);
		return 0;
	}
	return send_entry(survey, path, json_pack("{s:s, s:o}", "type", "link", "target", encoded(target)), err);
}

static int send_any(struct survey *survey, const char *path, const struct stat *status, struct error *err)
{
	if (S_ISDIR(status->st_mode))
		return text_equal(path, survey->agent->home)
			       ? 0
			       : send_entry(survey, path, json_pack("{s:s}", "type", "directory"), err);

	AUTO_FREE char *repository = text_ends(path, "/.git") ? repository_behind(path) : NULL;

	if (repository)
		return send_entry(survey, path,
				  json_pack("{s:s, s:o}", "type", "gitfile", "target", place_of(survey, repository)),
				  err);
	return S_ISLNK(status->st_mode) ? send_link(survey, path, err) : send_file(survey, path, err);
}

static int send_work(struct request *request, const struct account *agent, struct error *err)
{
	CLEANUP(survey_free)
	struct survey survey = { .request = request,
				 .agent = agent,
				 .everything = json_get_bool(request->arguments, "all"),
				 .visit = send_any };

	if (survey_run(&survey, err) < 0)
		return -EIO;
	survey_report(&survey);
	return 0;
}

int request_rescue(struct request *request, struct error *err)
{
	struct account agent;

	return agent_of_request(request, &agent, err) < 0 ? -EINVAL : agent_call(request, &agent, send_work, err);
}
