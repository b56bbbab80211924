/* Whole files. Every function returns the real negative errno, so callers can test for -ENOENT. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/strlist.h"

enum { FILE_CONFIG_MAX = 4 << 20 };

/* Replaces what contents holds with the file. More than max bytes is -EFBIG. */
int file_read(const char *path, size_t max, struct buffer *contents, struct error *err);

/* As file_read() up to FILE_CONFIG_MAX, with a missing file read as an empty one. */
int file_read_optional(const char *path, struct buffer *contents, struct error *err);

/* The mode and owner of a new file. FILE_MODE() leaves it to the process that writes it. */
struct file_access {
	mode_t mode;
	uid_t uid;
	gid_t gid;
};

#define FILE_MODE(bits) ((struct file_access){ (bits), (uid_t)-1, (gid_t)-1 })

/* Writes beside path, syncs and renames: after any crash path is the old file or the new one. */
int file_replace(const char *path, const void *bytes, size_t length, struct file_access access, struct error *err);

/* Writes everything, or returns a negative errno. */
int file_write_all(int fd, const void *bytes, size_t length);

/* Creates a directory and its missing parents, each with exactly this mode. */
int file_make_directories(const char *path, mode_t mode, struct error *err);

/* Adds a directory's entries to names, sorted. A missing directory is empty. */
int file_list(const char *directory, struct strlist *names, struct error *err);

/* Removes a file, or a directory with all in it, following no link. A missing path is fine. */
int file_remove_tree(const char *path, struct error *err);

/* True if anything has this name, a dangling link included. */
bool file_exists(const char *path);

/* The directory part of a path, for the caller to free. */
char *file_parent(const char *path);
