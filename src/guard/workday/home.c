#include "guard/workday/home.h"

#include <fcntl.h>
#include <ftw.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

#define SKELETON "/etc/skel"

/* It goes first: the rest of a stock .bashrc is skipped for "ssh BOX COMMAND". */
#define START_LINE "[ -r " HOME_ENVIRONMENT_PATH " ] && . " HOME_ENVIRONMENT_PATH "\n"

static const char *const start_files[] = { ".bashrc", ".profile", NULL };
static const char *const note_links[] = { ".codex/AGENTS.md", ".gemini/GEMINI.md", NULL };

/* A missing file is empty; one that is not regular, and might block, is an error. */
static int read_regular(const char *path, struct buffer *text, struct error *err)
{
	struct stat status;

	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(err, ERROR_SYSTEM, "%s is not a regular file", path);
	return file_read_optional(path, text, err);
}

static bool change(struct request *request, const char *what, const char *path)
{
	json_array_append_new(json_ensure_array(request->result, "changes"), json_textf("%s %s", what, path));
	return !json_get_bool(request->arguments, "dry");
}

static int ensure_start_line(struct request *request, const char *path, struct error *err)
{
	AUTO_BUFFER struct buffer present = { 0 };
	AUTO_BUFFER struct buffer wanted = { 0 };
	struct stat status = { .st_mode = 0644 };

	if (read_regular(path, &present, err) < 0)
		return -EIO;
	if (strstr(buffer_text(&present), START_LINE))
		return 0;
	if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode))
		return error_set(err, ERROR_SYSTEM, "%s is a link, so it was not told to read %s", path,
				 HOME_ENVIRONMENT_PATH);
	buffer_add_text(&wanted, START_LINE);
	buffer_add(&wanted, buffer_text(&present), present.length);
	if (!change(request, "set the environment in", path))
		return 0;
	return file_replace(path, wanted.data, wanted.length, FILE_MODE(status.st_mode & 0777), err);
}

/* Instructions that the owner or the agent has put in its place are left alone. */
static int ensure_note_link(struct request *request, const char *path, struct error *err)
{
	AUTO_FREE char *parent = file_parent(path);

	if (file_exists(path) || !change(request, "link the note for agents as", path))
		return 0;
	if (file_make_directories(parent, 0700, err) < 0)
		return -EIO;
	return symlink(HOME_NOTE_PATH, path) < 0 ? error_errno(err, "cannot link %s", path) : 0;
}

static void ensure_each(struct request *request, const struct account *agent, const char *const *names,
			int (*ensure)(struct request *request, const char *path, struct error *err))
{
	for (; *names; names++) {
		AUTO_FREE char *path = xasprintf("%s/%s", agent->home, *names);
		struct error err = { 0 };

		if (ensure(request, path, &err) < 0)
			json_array_append_new(json_ensure_array(request->result, "notes"), json_text(err.message));
	}
}

int home_furnish(struct request *request, const struct account *agent, UNUSED struct error *err)
{
	ensure_each(request, agent, start_files, ensure_start_line);
	ensure_each(request, agent, note_links, ensure_note_link);
	return 0;
}

int home_renew(struct request *request, const struct account *agent, struct error *err)
{
	AUTO_FREE char *work = xasprintf("%s/work", agent->home);

	if (file_exists(SKELETON) && process_call(ARGV("cp", "-RP", "--", SKELETON "/.", agent->home), NULL, err) < 0)
		return -EIO;
	return file_make_directories(work, 0700, err) < 0 ? -EIO : home_furnish(request, agent, err);
}

static bool is_as_in_skeleton(const char *path, const char *relative)
{
	AUTO_FREE char *model_path = xasprintf(SKELETON "/%s", relative);
	AUTO_BUFFER struct buffer model = { 0 };
	AUTO_BUFFER struct buffer present = { 0 };
	struct error ignored;

	if (read_regular(path, &present, &ignored) < 0 || read_regular(model_path, &model, &ignored) < 0)
		return false;
	if (text_starts(buffer_text(&present), START_LINE))
		buffer_drop(&present, strlen(START_LINE));
	else if (!file_exists(model_path))
		return false;
	return present.length == model.length && memcmp(buffer_text(&present), buffer_text(&model), model.length) == 0;
}

static bool is_note_link(const char *path)
{
	char target[sizeof(HOME_NOTE_PATH) + 1] = { 0 };

	return readlink(path, target, sizeof(target) - 1) > 0 && text_equal(target, HOME_NOTE_PATH);
}

/* The walk starts at ".", so a path is "./" and then what lies below the home. */
static int is_trace_of_use(const char *path, UNUSED const struct stat *status, int type, UNUSED struct FTW *place)
{
	if (type == FTW_D || text_equal(path, "./.cache/motd.legal-displayed"))
		return 0;
	return !is_note_link(path) && !is_as_in_skeleton(path, path);
}

bool home_is_used(const struct account *agent)
{
	return chdir(agent->home) < 0 || nftw(".", is_trace_of_use, 16, FTW_PHYS) != 0;
}
