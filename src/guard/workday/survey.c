#include "guard/workday/survey.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "guard/workday/checkout.h"
#include "guard/workday/credentials.h"

enum { LINES_MAX = 200, NOTICE_MS = 3000 };

/* What the files of a directory are. Pending directories are taken in this order. */
enum zone {
	ZONE_LOOSE,	 /* in no checkout, and so saved nowhere */
	ZONE_CHECKOUT,	 /* git has spoken for them */
	ZONE_IGNORED,	 /* not work, but a checkout may lie below */
	ZONE_TEMPORARY,	 /* the same, in a directory that all users share */
	ZONE_REPOSITORY, /* git's own */
	ZONE_COUNT
};

/* The JSON objects are sets of paths, but for loose, which counts files by directory. */
struct walk {
	struct survey *survey;
	struct strlist pending[ZONE_COUNT];
	struct strlist modules; /* repositories of submodules, which may have no working tree */
	json_t *entered;
	json_t *ignored;
	json_t *submodules;
	json_t *counted; /* repositories whose commits and stashes have been reported */
	json_t *loose;
	size_t seen;
	int64_t next_notice;
};

static void walk_free(struct walk *walk)
{
	for (size_t i = 0; i < ZONE_COUNT; i++)
		strlist_free(&walk->pending[i]);
	strlist_free(&walk->modules);
	json_decref(walk->submodules);
	json_decref(walk->entered);
	json_decref(walk->ignored);
	json_decref(walk->counted);
	json_decref(walk->loose);
}

void survey_free(struct survey *survey)
{
	strlist_free(&survey->unsaved);
	strlist_free(&survey->unchecked);
	strlist_free(&survey->unread);
	strlist_free(&survey->credentials);
}

/* True if the path was not in the set. */
static bool set_add(json_t *set, const char *path)
{
	return !json_object_get(set, path) && json_object_set_new_nocheck(set, path, json_true()) == 0;
}

const char *survey_relative(const struct survey *survey, const char *path)
{
	const size_t length = strlen(survey->agent->home);

	return text_starts(path, survey->agent->home) && path[length] == '/' ? path + length + 1 : path;
}

void survey_note_unread(struct survey *survey, const char *path)
{
	AUTO_FREE char *line = xasprintf("%s: %s", survey_relative(survey, path), strerror(errno));

	strlist_add(&survey->unchecked, line);
	strlist_add(&survey->unread, line);
}

static void add_count(struct strlist *parts, size_t count, const char *one, const char *many)
{
	if (count > 0)
		strlist_addf(parts, "%zu %s", count, count == 1 ? one : many);
}

static void report_checkout(struct walk *walk, const char *path, const struct checkout *checkout)
{
	AUTO_STRLIST struct strlist parts = { 0 };

	if (checkout->repository && set_add(walk->counted, checkout->repository)) {
		add_count(&parts, checkout->unpushed, "unpushed commit", "unpushed commits");
		add_count(&parts, checkout->stashes, "stash", "stashes");
	}
	add_count(&parts, checkout->changed, "changed file", "changed files");
	add_count(&parts, checkout->untracked, "untracked file", "untracked files");
	add_count(&parts, checkout->hidden, "file hidden from git status", "files hidden from git status");
	if (checkout->unfinished)
		strlist_add(&parts, "an unfinished rebase or merge");

	AUTO_FREE char *line = strlist_join(&parts, ", ");

	if (*line)
		strlist_addf(&walk->survey->unsaved, "%s: %s", survey_relative(walk->survey, path), line);
}

/* The zone of the files of a directory that has a .git, or that is a repository. */
static enum zone enter_checkout(struct walk *walk, const char *path, bool bare, enum zone around)
{
	CLEANUP(checkout_free) struct checkout checkout = { 0 };
	struct survey *survey = walk->survey;
	struct error err = { 0 };
	const int status = (bare ? checkout_read_bare : checkout_read)(path, &checkout, &err);

	/* Test suites leave repositories in /tmp, and those were cloned from nowhere. */
	if (around == ZONE_TEMPORARY && checkout.made_here)
		return around;
	if (status < 0)
		strlist_addf(&survey->unchecked, "%s: %s", survey_relative(survey, path), err.message);
	report_checkout(walk, path, &checkout);
	for (size_t i = 0; i < checkout.ignored.count && !survey->everything; i++)
		set_add(walk->ignored, checkout.ignored.items[i]);
	for (size_t i = 0; i < checkout.submodules.count; i++)
		set_add(walk->submodules, checkout.submodules.items[i]);
	for (size_t i = 0; i < checkout.modules.count; i++)
		strlist_add_once(&walk->modules, checkout.modules.items[i]);
	strlist_extend(&walk->pending[ZONE_LOOSE], strlist_argv(&checkout.worktrees));
	if (checkout.repository && survey->visit)
		strlist_add(&walk->pending[ZONE_REPOSITORY], checkout.repository);
	return bare ? ZONE_REPOSITORY : ZONE_CHECKOUT;
}

static bool belongs_to_tools(const struct survey *survey, const char *path)
{
	const char *relative = survey_relative(survey, path);

	return (relative[0] == '.' && !strchr(relative, '/')) || text_equal(relative, "go/pkg") ||
	       text_equal(relative, "go/bin");
}

/* Files are counted under the first two levels of their path. */
static void count_loose(struct walk *walk, const char *path)
{
	const char *relative = survey_relative(walk->survey, path);
	const char *second = strchr(relative, '/');
	AUTO_FREE char *group =
		second ? xstrndup(relative, (size_t)(strchrnul(second + 1, '/') - relative)) : xstrdup(relative);

	json_object_set_new_nocheck(walk->loose, group, json_integer(json_get_integer(walk->loose, group) + 1));
}

static bool is_work(enum zone zone)
{
	return zone != ZONE_IGNORED && zone != ZONE_TEMPORARY;
}

/* ZONE_COUNT for an entry that need not be looked at. */
static enum zone zone_of(const struct walk *walk, const char *path, enum zone around)
{
	const struct survey *survey = walk->survey;

	if (around == ZONE_CHECKOUT && text_ends(path, "/.git"))
		return survey->visit ? ZONE_REPOSITORY : ZONE_COUNT;
	if (around == ZONE_LOOSE && belongs_to_tools(survey, path))
		return survey->everything ? ZONE_REPOSITORY : ZONE_COUNT;
	/* Until a .git is found in it, nobody has spoken for its files. */
	if (around == ZONE_CHECKOUT && json_object_get(walk->submodules, path))
		return ZONE_LOOSE;
	return around == ZONE_CHECKOUT && json_object_get(walk->ignored, path) ? ZONE_IGNORED : around;
}

static int take_entry(struct walk *walk, const char *path, enum zone around, struct error *err)
{
	const enum zone zone = zone_of(walk, path, around);
	struct survey *survey = walk->survey;
	struct stat status;

	if (zone == ZONE_COUNT)
		return 0;
	if (lstat(path, &status) < 0) {
		if (errno != ENOENT && is_work(zone))
			survey_note_unread(survey, path);
		return 0;
	}
	if (S_ISDIR(status.st_mode)) {
		if (zone != ZONE_TEMPORARY || status.st_uid == survey->agent->uid)
			strlist_add(&walk->pending[zone], path);
		return 0;
	}
	if (!S_ISREG(status.st_mode) && !S_ISLNK(status.st_mode))
		return 0;
	if (around <= ZONE_CHECKOUT && credentials_name_suggests(strrchr(path, '/') + 1))
		strlist_add(&survey->credentials, survey_relative(survey, path));
	if (zone == ZONE_LOOSE)
		count_loose(walk, path);
	return survey->visit && is_work(zone) ? survey->visit(survey, path, &status, err) : 0;
}

static void show_progress(struct walk *walk)
{
	walk->seen++;
	if (clock_left(walk->next_notice) > 0)
		return;
	request_progress(walk->survey->request, "going through the agent's files: %zu so far", walk->seen);
	walk->next_notice = clock_ms() + NOTICE_MS;
}

/* uv marks its cache with an empty file of that name. */
static bool has_dot_git(const char *directory, const struct strlist *names)
{
	AUTO_FREE char *path = xasprintf("%s/.git", directory);
	struct stat status;

	return strlist_has(names, ".git") &&
	       (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > 0);
}

static int take_directory(struct walk *walk, const char *path, enum zone zone, struct error *err)
{
	AUTO_STRLIST struct strlist names = { 0 };
	struct survey *survey = walk->survey;
	struct error ignored;
	struct stat status;

	if (json_object_get(walk->entered, path))
		return 0;

	const int listed = file_list(path, &names, &ignored);

	errno = -listed;
	if (listed < 0 && is_work(zone))
		survey_note_unread(survey, path);
	if (zone != ZONE_REPOSITORY && has_dot_git(path, &names))
		zone = enter_checkout(walk, path, false, zone);
	else if (zone == ZONE_TEMPORARY && !text_ends(path, "/.git") && checkout_is_repository(&names))
		zone = enter_checkout(walk, path, true, zone);
	if (is_work(zone) && set_add(walk->entered, path) && survey->visit && lstat(path, &status) == 0 &&
	    survey->visit(survey, path, &status, err) < 0)
		return -EIO;
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *entry = xasprintf("%s/%s", path, names.items[i]);

		show_progress(walk);
		if (take_entry(walk, entry, zone, err) < 0)
			return -EIO;
	}
	return 0;
}

static char *next_directory(struct walk *walk, enum zone *zone)
{
	for (*zone = 0; *zone < ZONE_COUNT; (*zone)++) {
		struct strlist *pending = &walk->pending[*zone];

		if (pending->count > 0) {
			pending->count--;
			return TAKE(pending->items[pending->count]);
		}
	}
	return NULL;
}

/* Comes last, so that a submodule that is checked out is reported under that name. False if none is left. */
static bool take_module(struct walk *walk)
{
	if (walk->modules.count == 0)
		return false;
	walk->modules.count--;

	AUTO_FREE char *path = TAKE(walk->modules.items[walk->modules.count]);

	show_progress(walk);
	if (!json_object_get(walk->counted, path))
		enter_checkout(walk, path, true, ZONE_REPOSITORY);
	set_add(walk->counted, path);
	return true;
}

static void report_loose(struct walk *walk)
{
	const char *group = NULL;
	const json_t *count = NULL;

	json_object_foreach(walk->loose, group, count)
		strlist_addf(&walk->survey->unsaved, "%s: %lld file%s in no repository", group,
			     (long long)json_integer_value(count), json_integer_value(count) == 1 ? "" : "s");
}

int survey_run(struct survey *survey, struct error *err)
{
	CLEANUP(walk_free)
	struct walk walk = { .survey = survey,
			     .entered = json_object(),
			     .ignored = json_object(),
			     .submodules = json_object(),
			     .counted = json_object(),
			     .loose = json_object(),
			     .next_notice = clock_ms() + NOTICE_MS };

	strlist_add(&walk.pending[ZONE_LOOSE], survey->agent->home);
	strlist_extend(&walk.pending[ZONE_TEMPORARY], ARGV("/tmp", "/var/tmp", "/dev/shm"));
	for (;;) {
		enum zone zone = ZONE_LOOSE;
		AUTO_FREE char *path = next_directory(&walk, &zone);

		if (!path && !take_module(&walk))
			break;
		if (path && take_directory(&walk, path, zone, err) < 0)
			return -EIO;
	}
	report_loose(&walk);
	strlist_sort(&survey->unsaved);
	return 0;
}

json_t *survey_lines(const struct strlist *lines)
{
	json_t *array = json_array();

	for (size_t i = 0; i < lines->count && i < LINES_MAX; i++)
		json_array_append_new(array, json_textf("%.1000s", lines->items[i]));
	if (lines->count > LINES_MAX)
		json_array_append_new(array, json_textf("and %zu more", lines->count - LINES_MAX));
	return array;
}

void survey_report(const struct survey *survey)
{
	json_object_update_new(survey->request->result,
			       json_pack("{s:o, s:o, s:o}", "unsaved", survey_lines(&survey->unsaved), "unchecked",
					 survey_lines(&survey->unchecked), "unread", survey_lines(&survey->unread)));
}
