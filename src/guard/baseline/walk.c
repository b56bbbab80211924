#include "guard/baseline/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

#include "common/base/strlist.h"
#include "common/base/text.h"

int walk_stat(struct walk_entry *entry)
{
	return fstatat(entry->parent, entry->name, &entry->status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0 ? -errno
													      : 0;
}

int walk_open(const struct walk_entry *entry)
{
	const int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY;
	const int fd = openat(entry->parent, entry->name, flags | (S_ISDIR(entry->status.st_mode) ? O_DIRECTORY : 0));

	return fd < 0 ? -errno : fd;
}

static void visit(struct walk *walk, int directory, const char *name)
{
	const size_t length = walk->path.length;

	buffer_add_text(&walk->path, "/");
	buffer_add_text(&walk->path, name);
	walk->depth++;
	walk->visit(walk, &(struct walk_entry){ .parent = directory, .name = name });
	walk->depth--;
	walk->path.length = length;
	walk->path.data[length] = '\0';
}

/* Visits each name, or with a list, only collects them. */
static int read_names(struct walk *walk, int directory, struct strlist *names)
{
	const int copy = fcntl(directory, F_DUPFD_CLOEXEC, 0);
	DIR *stream = copy < 0 ? NULL : fdopendir(copy);
	int status = 0;

	if (!stream) {
		status = -errno;
		if (copy >= 0)
			close(copy);
		return status;
	}
	while (!walk->stopped) {
		errno = 0;

		const struct dirent *entry = readdir(stream);

		if (!entry) {
			status = -errno;
			break;
		}
		if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
			continue;
		if (names)
			strlist_add(names, entry->d_name);
		else
			visit(walk, directory, entry->d_name);
	}
	closedir(stream);
	return status;
}

int walk_into(struct walk *walk, int directory)
{
	AUTO_CLOSE int fd = directory;
	AUTO_STRLIST struct strlist names = { 0 };

	if (walk->depth >= WALK_DEPTH_MAX)
		return -ENAMETOOLONG;

	const int status = read_names(walk, fd, walk->sorted ? &names : NULL);

	if (status < 0)
		return status;
	strlist_sort(&names);
	for (size_t i = 0; i < names.count && !walk->stopped; i++)
		visit(walk, fd, names.items[i]);
	return 0;
}
