#include "guard/workday/checkout.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "guard/workday/git.h"

enum { POINTER_MAX = 8192 };

void checkout_free(struct checkout *checkout)
{
	free(checkout->repository);
	strlist_free(&checkout->ignored);
	strlist_free(&checkout->worktrees);
	strlist_free(&checkout->submodules);
	strlist_free(&checkout->modules);
}

static bool was_cloned(const struct git *git)
{
	AUTO_BUFFER struct buffer output = { 0 };
	struct error ignored;

	git_ask(git, ARGV("rev-list", "--walk-reflogs", "--grep-reflog=^clone: ", "HEAD", "--"), &output, &ignored);
	return output.length > 0;
}

static int read_settings(struct git *git, struct checkout *checkout, struct error *err)
{
	const int status = git_configure(git, err);

	checkout->made_here = status == 0 && !git->has_remote && !was_cloned(git);
	return status;
}

bool checkout_is_repository(const struct strlist *names)
{
	return strlist_has(names, "HEAD") && strlist_has(names, "objects") && strlist_has(names, "refs");
}

/* A submodule's name can have slashes, and its repository can have submodules. */
static int find_modules(struct checkout *checkout, const char *git_directory, struct error *err)
{
	AUTO_STRLIST struct strlist pending = { 0 };

	strlist_addf(&pending, "%s/modules", git_directory);
	for (size_t next = 0; next < pending.count; next++) {
		AUTO_STRLIST struct strlist names = { 0 };
		const char *path = pending.items[next];
		struct stat status;

		if (lstat(path, &status) < 0 || !S_ISDIR(status.st_mode))
			continue;
		if (file_list(path, &names, err) < 0)
			return -EIO;
		if (checkout_is_repository(&names)) {
			strlist_add(&checkout->modules, path);
			strlist_addf(&pending, "%s/modules", path);
			continue;
		}
		for (size_t i = 0; i < names.count; i++)
			strlist_addf(&pending, "%s/%s", path, names.items[i]);
	}
	return 0;
}

static void add_worktree(struct checkout *checkout, const char *entry)
{
	AUTO_FREE char *pointer = xasprintf("%s/gitdir", entry);
	AUTO_BUFFER struct buffer text = { 0 };
	struct error ignored;
	struct stat status;

	if (stat(pointer, &status) < 0 || !S_ISREG(status.st_mode) ||
	    file_read(pointer, POINTER_MAX, &text, &ignored) < 0 || !text.data)
		return;

	const char *target = text_trim(text.data);
	AUTO_FREE char *dot_git = target[0] == '/' ? xstrdup(target) : xasprintf("%s/%s", entry, target);
	AUTO_FREE char *parent = file_parent(dot_git);
	char *tree = file_exists(dot_git) ? realpath(parent, NULL) : NULL;

	if (tree)
		strlist_adopt(&checkout->worktrees, tree);
}

static int read_repository(const struct git *git, struct checkout *checkout, struct error *err)
{
	AUTO_STRLIST struct strlist names = { 0 };

	checkout->repository = git_ask_path(git, "--git-common-dir", err);
	if (!checkout->repository)
		return -EIO;

	AUTO_FREE char *directory = xasprintf("%s/worktrees", checkout->repository);

	if (file_list(directory, &names, err) < 0)
		return -EIO;
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *entry = xasprintf("%s/%s", directory, names.items[i]);

		add_worktree(checkout, entry);
		if (find_modules(checkout, entry, err) < 0)
			return -EIO;
	}
	return find_modules(checkout, checkout->repository, err);
}

/* What --autostash has put aside is in no stash list, and the tree can look clean meanwhile. */
static int read_unfinished(const struct git *git, struct checkout *checkout, struct error *err)
{
	static const char *const signs[] = { "rebase-merge", "rebase-apply", "MERGE_HEAD", "MERGE_AUTOSTASH" };
	AUTO_FREE char *directory = git_ask_path(git, "--git-dir", err);

	if (!directory)
		return -EIO;
	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		AUTO_FREE char *path = xasprintf("%s/%s", directory, signs[i]);

		checkout->unfinished |= file_exists(path);
	}
	return 0;
}

static int read_status(const struct git *git, struct checkout *checkout, struct error *err)
{
	AUTO_BUFFER struct buffer output = { 0 };
	AUTO_STRLIST struct strlist records = { 0 };

	if (git_ask(git,
		    ARGV("status", "--porcelain=v1", "-z", "--no-renames", "--untracked-files=all",
			 "--ignored=matching", "--ignore-submodules=dirty"),
		    &output, err) < 0)
		return -EIO;
	git_split_records(&output, &records);
	for (size_t i = 0; i < records.count; i++) {
		const char *record = records.items[i];

		if (text_starts(record, "!! "))
			strlist_addf(&checkout->ignored, "%s/%.*s", git->path,
				     (int)strlen(record + 3) - text_ends(record, "/"), record + 3);
		else if (text_starts(record, "?? "))
			checkout->untracked++;
		else
			checkout->changed++;
	}
	return 0;
}

/*
 * git status is silent about files marked assume-unchanged (a lower-case tag) or skip-worktree (S), and about all
 * that lies in a submodule's directory, which is the only kind that the index lists.
 */
static int read_hidden(const struct git *git, struct checkout *checkout, struct error *err)
{
	AUTO_BUFFER struct buffer output = { 0 };

	if (git_ask(git, ARGV("ls-files", "-v", "-z"), &output, err) < 0)
		return -EIO;
	for (size_t at = 0; at + 2 < output.length; at += strlen(output.data + at) + 1) {
		AUTO_FREE char *path = xasprintf("%s/%s", git->path, output.data + at + 2);
		struct stat status;

		if (lstat(path, &status) < 0)
			continue;
		checkout->hidden += output.data[at] == 'S' || islower((unsigned char)output.data[at]);
		if (S_ISDIR(status.st_mode))
			strlist_add(&checkout->submodules, path);
	}
	return 0;
}

/* The commits that the words select, which end in "--not", less those that a remote has. */
static int count_commits(const struct git *git, const char *const *words, size_t *count, struct error *err)
{
	AUTO_STRLIST struct strlist argv = { 0 };
	AUTO_BUFFER struct buffer output = { 0 };
	unsigned long long number = 0;

	strlist_extend(&argv, ARGV("rev-list", "--count"));
	strlist_extend(&argv, words);
	strlist_extend(&argv, strlist_argv(&git->remotes));
	if (git_ask(git, strlist_argv(&argv), &output, err) < 0)
		return -EIO;
	if (!output.data || !text_to_number(text_trim(output.data), SIZE_MAX, &number))
		return error_set(err, ERROR_SYSTEM, "git did not count the commits");
	*count = (size_t)number;
	return 0;
}

/*
 * A tag off every branch came with a fetch, unless a reflog shows that its commit was made or used here. Reflogs
 * expire, and go with their worktree, so neither did a commit in our name that is younger than the repository.
 */
static int count_fetched(const struct git *git, const char *repository, size_t *count, struct error *err)
{
	struct statx status = { 0 };
	size_t own = 0;

	if (count_commits(git, ARGV("--tags", "--not", "--reflog", "--branches"), count, err) < 0)
		return -EIO;
	if (*count == 0)
		return 0;

	const bool dated = statx(AT_FDCWD, repository, 0, STATX_BTIME, &status) == 0 && (status.stx_mask & STATX_BTIME);
	AUTO_FREE char *since = xasprintf("--max-age=%lld", dated ? (long long)status.stx_btime.tv_sec : 0);
	AUTO_FREE char *committer = git->email ? xasprintf("--committer=<%s>", git->email) : xstrdup("--committer=<");

	if (count_commits(git, ARGV(since, "--fixed-strings", committer, "--tags", "--not", "--reflog", "--branches"),
			  &own, err) < 0)
		return -EIO;
	*count = *count > own ? *count - own : 0;
	return 0;
}

static int read_commits(const struct git *git, struct checkout *checkout, struct error *err)
{
	AUTO_BUFFER struct buffer stash = { 0 };
	size_t local = 0;
	size_t fetched = 0;

	if (count_commits(git, ARGV("--exclude=refs/stash", "--exclude=refs/prefetch/*", "--all", "--not"), &local,
			  err) < 0)
		return -EIO;
	if (local > 0 && count_fetched(git, checkout->repository, &fetched, err) < 0)
		return -EIO;
	checkout->unpushed = local > fetched ? local - fetched : 0;
	if (git_ask(git, ARGV("for-each-ref", "refs/stash"), &stash, err) < 0)
		return -EIO;
	if (stash.length == 0)
		return 0;
	if (git_ask(git, ARGV("rev-list", "--count", "--walk-reflogs", "refs/stash", "--"), &stash, err) < 0)
		return -EIO;
	checkout->stashes = strtoul(buffer_text(&stash), NULL, 10);
	checkout->stashes += checkout->stashes == 0;
	return 0;
}

int checkout_read(const char *path, struct checkout *checkout, struct error *err)
{
	CLEANUP(git_free) struct git git = { .path = path };

	if (read_settings(&git, checkout, err) < 0 || read_repository(&git, checkout, err) < 0 ||
	    read_status(&git, checkout, err) < 0 || read_hidden(&git, checkout, err) < 0 ||
	    read_unfinished(&git, checkout, err) < 0)
		return -EIO;
	return read_commits(&git, checkout, err);
}

int checkout_read_bare(const char *path, struct checkout *checkout, struct error *err)
{
	CLEANUP(git_free) struct git git = { .path = path, .bare = true };

	if (read_settings(&git, checkout, err) < 0 || read_repository(&git, checkout, err) < 0)
		return -EIO;
	return read_commits(&git, checkout, err);
}
