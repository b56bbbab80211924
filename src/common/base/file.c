#include "common/base/file.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

int file_read(const char *path, size_t max, struct buffer *contents, struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	AUTO_BUFFER struct buffer all = { 0 };
	char block[16384];
	ssize_t got = 0;

	if (fd < 0)
		return error_errno(err, "cannot open %s", path);
	while ((got = read(fd, block, sizeof(block))) != 0) {
		if (got < 0 && errno == EINTR)
			continue;
		if (got < 0)
			return error_errno(err, "cannot read %s", path);
		if ((size_t)got > max - all.length) {
			error_format(err, ERROR_SYSTEM, "%s is larger than %zu bytes", path, max);
			return -EFBIG;
		}
		buffer_add(&all, block, (size_t)got);
	}
	buffer_free(contents);
	*contents = all;
	all = (struct buffer){ 0 };
	return 0;
}

int file_read_optional(const char *path, struct buffer *contents, struct error *err)
{
	const int status = file_read(path, FILE_CONFIG_MAX, contents, err);

	if (status != -ENOENT)
		return status;
	buffer_free(contents);
	return 0;
}

int file_write_all(int fd, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		const ssize_t put = write(fd, (const char *)bytes + done, length - done);

		if (put < 0 && errno != EINTR)
			return -errno;
		if (put > 0)
			done += (size_t)put;
	}
	return 0;
}

static bool fill(int fd, const void *bytes, size_t length, struct file_access access)
{
	return file_write_all(fd, bytes, length) == 0 && fchown(fd, access.uid, access.gid) == 0 &&
	       fchmod(fd, access.mode) == 0 && fsync(fd) == 0;
}

int file_replace(const char *path, const void *bytes, size_t length, struct file_access access, struct error *err)
{
	AUTO_FREE char *parent = file_parent(path);
	/* Programs that read a whole directory (sudo, apt, cron, systemd) skip a name with a leading dot. */
	AUTO_FREE char *temporary = xasprintf("%s/.agentbox-new.XXXXXX", parent);
	AUTO_CLOSE int fd = mkstemp(temporary);

	if (fd < 0)
		return error_errno(err, "cannot write %s", path);
	if (!fill(fd, bytes, length, access) || rename(temporary, path) < 0) {
		const int status = error_errno(err, "cannot write %s", path);

		unlink(temporary);
		return status;
	}

	AUTO_CLOSE int directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (directory >= 0)
		fsync(directory);
	return 0;
}

int file_make_directories(const char *path, mode_t mode, struct error *err)
{
	AUTO_FREE char *partial = xstrdup(path);

	for (char *end = partial; *end;) {
		end += strspn(end, "/");
		end += strcspn(end, "/");

		const char next = *end;

		*end = '\0';
		if (!file_exists(partial) && (mkdir(partial, mode) < 0 ? errno != EEXIST : chmod(partial, mode) < 0))
			return error_errno(err, "cannot create %s", partial);
		*end = next;
	}
	return 0;
}

int file_list(const char *directory, struct strlist *names, struct error *err)
{
	DIR *stream = opendir(directory);

	if (!stream)
		return errno == ENOENT ? 0 : error_errno(err, "cannot list %s", directory);
	for (const struct dirent *entry = readdir(stream); entry; entry = readdir(stream))
		if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
			strlist_add(names, entry->d_name);
	closedir(stream);
	strlist_sort(names);
	return 0;
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type, UNUSED struct FTW *place)
{
	return remove(path);
}

int file_remove_tree(const char *path, struct error *err)
{
	if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 && errno != ENOENT)
		return error_errno(err, "cannot remove %s", path);
	return 0;
}

bool file_exists(const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0;
}

char *file_parent(const char *path)
{
	const char *slash = strrchr(path, '/');

	if (!slash)
		return xstrdup(".");
	return xstrndup(path, slash == path ? 1 : (size_t)(slash - path));
}
