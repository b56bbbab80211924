/* Making the repositories of a landing safe to run git in, and then usable. See landing.h. */
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "setup/workday/landing.h"

static bool has(int directory, const char *name)
{
	struct stat status;

	return fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 || errno != ENOENT;
}

/* What a repository holds that is only data. */
static bool is_inert(const struct landing *landing, const char *name)
{
	static const char *const patterns[] = { "objects", "refs",	"packed-refs", "reftable",	"logs",
						"index",   "shallow",	"info",	       "sharedindex.*", "lfs",
						"modules", "worktrees", "*_HEAD",      "MERGE_MSG",	"*.from-box" };

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return text_equal(name, landing->held_name);
}

static int set_aside(int directory, const char *name)
{
	AUTO_FREE char *aside = xasprintf("%s.from-box", name);

	return renameat(directory, name, directory, aside);
}

static int write_new(int directory, const char *name, const char *text)
{
	AUTO_CLOSE int fd = openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0644);

	return fd < 0 ? -1 : file_write_all(fd, text, strlen(text));
}

static bool uses_sha256(int repository)
{
	AUTO_CLOSE int fd = openat(repository, "config.from-box", O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	char start[4096] = { 0 };

	return fd >= 0 && read(fd, start, sizeof(start) - 1) > 0 && strstr(start, "objectformat = sha256");
}

static int write_config(int repository)
{
	const bool sha256 = uses_sha256(repository);
	const bool reftable = has(repository, "reftable");
	AUTO_FREE char *text =
		xasprintf("[core]\n\trepositoryformatversion = %d\n[extensions]\n%s%s", sha256 || reftable,
			  sha256 ? "\tobjectformat = sha256\n" : "", reftable ? "\trefstorage = reftable\n" : "");

	return write_new(repository, "config", text);
}

static int drop_alternates(struct landing *landing, const char *path)
{
	AUTO_FREE char *info_path = xasprintf("%s/objects/info", path);
	AUTO_CLOSE int info = landing_enter(landing, info_path, false);

	if (info < 0 || !has(info, "alternates"))
		return 0;
	strlist_addf(&landing->problems, "%s: it borrows objects from the repository named in %s", path,
		     "objects/info/alternates.from-box");
	return set_aside(info, "alternates");
}

/*
 * A linked worktree's own directory, REPOSITORY/worktrees/NAME, takes its objects, refs and configuration from two
 * levels up. Gives that repository's value in the set, or NULL.
 */
static const json_t *owner_of_worktree(const json_t *repositories, const char *path)
{
	const char *name = NULL;
	AUTO_FREE char *parent = landing_split(path, &name);
	AUTO_FREE char *repository = landing_split(parent, &name);

	return text_equal(name, "worktrees") ? json_object_get(repositories, repository) : NULL;
}

static int disarm(struct landing *landing, const json_t *repositories, const char *path, int fd)
{
	AUTO_FREE char *whole = xasprintf("%s/%s", landing->directory, path);
	AUTO_STRLIST struct strlist names = { 0 };
	struct error ignored;

	if (file_list(whole, &names, &ignored) < 0 || names.count == 0 || drop_alternates(landing, path) < 0)
		return -1;
	for (size_t i = 0; i < names.count; i++)
		if (!is_inert(landing, names.items[i]) && set_aside(fd, names.items[i]) < 0)
			return -1;
	return owner_of_worktree(repositories, path) ? 0 : write_config(fd);
}

/* The set of the directories that git would take for repositories once they have their HEAD. */
static json_t *find_repositories(const struct landing *landing)
{
	json_t *repositories = json_object();

	for (size_t i = 0; i < landing->heads.count; i++) {
		const char *name = NULL;
		AUTO_FREE char *path = landing_split(landing->heads.items[i], &name);
		AUTO_CLOSE int fd = landing_enter(landing, path, false);

		if (fd < 0 || (has(fd, "objects") && has(fd, "refs")) || has(fd, "commondir"))
			json_object_set_new_nocheck(repositories, path, json_false());
	}
	return repositories;
}

static bool lies_in_repository(const json_t *repositories, const char *path)
{
	AUTO_FREE char *above = xstrdup(path);

	for (char *slash = strrchr(above, '/'); slash; slash = strrchr(above, '/')) {
		*slash = '\0';
		if (json_object_get(repositories, above))
			return true;
	}
	return json_object_get(repositories, "") != NULL;
}

/* Git would write through a link among its own files. */
static void remove_links(const struct landing *landing, const json_t *repositories)
{
	for (size_t i = 0; i < landing->links.count; i++) {
		const char *name = NULL;
		AUTO_FREE char *path = landing_split(landing->links.items[i], &name);
		AUTO_CLOSE int fd = landing_enter(landing, path, false);

		if (fd >= 0 && lies_in_repository(repositories, landing->links.items[i])) {
			unlinkat(fd, name, 0);
			if (text_equal(name, "HEAD"))
				unlinkat(fd, landing->held_name, 0);
		}
	}
}

/* A repository becomes true in the set once it is safe. */
static void release_head(struct landing *landing, json_t *repositories, const char *head)
{
	const char *name = NULL;
	AUTO_FREE char *path = landing_split(head, &name);
	AUTO_CLOSE int fd = landing_enter(landing, path, false);
	const bool repository = json_object_get(repositories, path) != NULL;

	if (fd < 0 || (repository && disarm(landing, repositories, path, fd) < 0) ||
	    renameat(fd, landing->held_name, fd, name) < 0)
		strlist_addf(&landing->problems, "%s: left as %s: %s", head, landing->held_name, strerror(errno));
	else if (repository)
		json_object_set_new_nocheck(repositories, path, json_true());
}

static void attach_worktrees(struct landing *landing, json_t *repositories)
{
	const char *path = NULL;
	const json_t *safe = NULL;

	json_object_foreach(repositories, path, safe) {
		if (!json_is_true(safe) || !json_is_true(owner_of_worktree(repositories, path)))
			continue;

		AUTO_CLOSE int fd = landing_enter(landing, path, false);

		if (fd < 0 || write_new(fd, "commondir", "../..\n") < 0)
			strlist_addf(&landing->problems, "%s/commondir: %s", path, strerror(errno));
	}
}

static int write_gitfile(const struct landing *landing, const json_t *repositories, const char *path,
			 const char *target)
{
	const char *name = NULL;
	AUTO_FREE char *tree = landing_split(path, &name);
	/* A directory made this late could turn its parent into a repository that nothing has disarmed. */
	AUTO_CLOSE int fd = landing_enter(landing, tree, false);
	AUTO_CLOSE int repository = landing_enter(landing, target, false);
	AUTO_FREE char *back = xasprintf("%s/%s/.git\n", landing->directory, tree);
	AUTO_BUFFER struct buffer text = { 0 };

	/* Git drops the line's end, and would then look in another directory. */
	if (fd < 0 || repository < 0 || !json_is_true(json_object_get(repositories, target)) || strpbrk(target, "\r\n"))
		return -1;
	buffer_add_text(&text, "gitdir: ");
	for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
		buffer_add_text(&text, "../");
	buffer_printf(&text, "%s\n", target);
	if (write_new(fd, ".git", text.data) < 0)
		return -1;
	return owner_of_worktree(repositories, target) ? write_new(repository, "gitdir", back) : 0;
}

static int longest_first(const void *a, const void *b)
{
	const size_t first = strlen(*(char *const *)a);
	const size_t second = strlen(*(char *const *)b);

	return (first < second) - (first > second);
}

void landing_disarm(struct landing *landing)
{
	AUTO_JSON json_t *repositories = find_repositories(landing);
	const struct strlist *gitfiles = &landing->gitfiles;

	remove_links(landing, repositories);
	/* Setting a directory aside changes the paths below it, so those go first. */
	if (landing->heads.count > 0)
		qsort((void *)landing->heads.items, landing->heads.count, sizeof(char *), longest_first);
	for (size_t i = 0; i < landing->heads.count; i++)
		release_head(landing, repositories, landing->heads.items[i]);
	attach_worktrees(landing, repositories);
	for (size_t i = 0; i + 1 < gitfiles->count; i += 2)
		if (write_gitfile(landing, repositories, gitfiles->items[i], gitfiles->items[i + 1]) < 0)
			strlist_addf(&landing->problems, "%s: its repository %s did not arrive", gitfiles->items[i],
				     gitfiles->items[i + 1]);
}
