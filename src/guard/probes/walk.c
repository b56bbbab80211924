#include "guard/probes/walk.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "guard/names.h"
#include "guard/probes/launchers.h"
#include "guard/system/mounts.h"

#define NO_AREA AREA_COUNT

enum { DEPTH_MAX = 200 };

/* An area holds all below each of its paths, down to where another row takes over. */
static const struct place {
	const char *path;
	enum walk_area area;
} places[] = {
	{ CONFIG_DIRECTORY, AREA_AGENTBOX },
	{ GUARD_DIRECTORY, AREA_AGENTBOX },
	{ STATE_DIRECTORY, AREA_AGENTBOX },
	{ RUN_DIRECTORY, AREA_AGENTBOX },
	{ "/etc/sudoers", AREA_SUDOERS },
	{ "/etc/sudoers.d", AREA_SUDOERS },
	{ "/etc/sudo.conf", AREA_SUDOERS },
	{ "/etc/crontab", AREA_CRON },
	{ "/etc/anacrontab", AREA_CRON },
	{ "/etc/cron.d", AREA_CRON },
	{ "/etc/cron.hourly", AREA_CRON },
	{ "/etc/cron.daily", AREA_CRON },
	{ "/etc/cron.weekly", AREA_CRON },
	{ "/etc/cron.monthly", AREA_CRON },
	{ "/var/spool/cron", AREA_CRON },
	{ "/etc/systemd", AREA_UNITS },
	{ "/etc/init.d", AREA_UNITS },
	{ "/usr/lib/systemd", AREA_UNITS },
	{ "/run/systemd/system", AREA_UNITS },
	{ "/run/systemd/system.control", AREA_UNITS },
	{ "/run/systemd/transient", AREA_UNITS },
	{ "/run/systemd/generator", AREA_UNITS },
	{ "/usr", AREA_PROGRAMS },
	{ "/bin", AREA_PROGRAMS },
	{ "/sbin", AREA_PROGRAMS },
	{ "/lib", AREA_PROGRAMS },
	{ "/usr/local/sbin", AREA_PROGRAMS },
	{ "/usr/local/bin", AREA_PROGRAMS },
	{ "/etc", AREA_CONFIG },
	{ "/boot", AREA_CONFIG },
	{ "/root", AREA_CONFIG },
	{ "/var/lib/dpkg", AREA_CONFIG },
	{ "/var/lib/rpm", AREA_CONFIG },
	{ "/var/lib/cloud", AREA_CONFIG },
	{ "/run/tmpfiles.d", AREA_CONFIG },
	{ "/run/udev/rules.d", AREA_CONFIG },
};

/* Whoever can write to one of these can put another directory in the place of an area. */
static const char *const parents[] = { "/", "/var", "/var/lib", "/var/spool", "/run", "/run/systemd", "/home" };

/* The files here are handed to the agent, in a directory that is not. */
static const char *const gifts[] = { STATE_DIRECTORY "/secrets/" };

static const char *const local_types[] = { "ext2", "ext3",    "ext4",  "xfs",  "btrfs", "f2fs",	    "zfs",
					   "jfs",  "overlay", "tmpfs", "vfat", "ramfs", "bcachefs", "simfs" };

struct cursor {
	struct walk *walk;
	struct strlist barred; /* mount points to stay out of */
	struct strlist nosuid; /* and those where only an area is of interest */
	struct buffer path;
};

struct position {
	enum walk_area area;
	unsigned depth;
	unsigned agent_levels;
};

void walk_free(struct walk *walk)
{
	for (size_t i = 0; i < AREA_COUNT; i++) {
		strlist_free(&walk->doubtful[i]);
		strlist_free(&walk->reached[i]);
	}
	strlist_free(&walk->setuid);
	strlist_free(&walk->capable);
	strlist_free(&walk->missed);
}

void walk_area_roots(enum walk_area area, struct strlist *paths)
{
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (places[i].area == area && access(places[i].path, F_OK) == 0)
			strlist_add(paths, places[i].path);
}

static bool listed(const char *const *list, size_t count, const char *text, bool (*match)(const char *, const char *))
{
	for (size_t i = 0; i < count; i++)
		if (match(text, list[i]))
			return true;
	return false;
}

static void read_mounts(struct cursor *cursor)
{
	AUTO_MOUNTS struct mounts mounts = { 0 };
	struct error ignored;

	if (mounts_read(&mounts, &ignored) < 0)
		strlist_add(&cursor->walk->missed, MOUNTS_PATH);
	for (size_t i = 0; i < mounts.count; i++) {
		const struct mount_point *mount = &mounts.items[i];

		strlist_remove(&cursor->barred, mount->path);
		strlist_remove(&cursor->nosuid, mount->path);
		if (!listed(local_types, ARRAY_SIZE(local_types), mount->type, text_equal))
			strlist_add(&cursor->barred, mount->path);
		else if (mount->nosuid)
			strlist_add(&cursor->nosuid, mount->path);
	}
}

static enum walk_area area_at(const char *path, enum walk_area inherited)
{
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (text_equal(path, places[i].path))
			return places[i].area;
	return inherited;
}

/* With an ACL, the group's bits are the most that any entry grants, so they cover that case too. */
static bool doubtful(const struct walk *walk, const struct stat *status)
{
	return (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode)) &&
	       (status->st_uid == walk->agent->uid || (status->st_mode & (S_IWGRP | S_IWOTH)));
}

/* Notes what is doubtful of a file that root is led to, and of the directories above it. */
static void reach(struct walk *walk, enum walk_area area, const char *target)
{
	AUTO_FREE char *path = realpath(target, NULL);
	struct stat status;

	if (!path || text_starts(path, "/proc/") || text_starts(path, "/dev/"))
		return;
	for (char *end = strchr(path, '\0'); end && end != path; end = strrchr(path, '/')) {
		*end = '\0';
		if (lstat(path, &status) == 0 && doubtful(walk, &status) &&
		    (!(status.st_mode & S_ISVTX) || status.st_uid == walk->agent->uid))
			strlist_add_once(&walk->reached[area], path);
	}
}

/* Most links stay within /usr and /etc, which are walked anyway, and their text shows it. */
static void look_at_link(struct cursor *cursor, int directory, const char *name, struct position at)
{
	char target[PATH_MAX] = { 0 };
	unsigned climbed = 0;

	if (readlinkat(directory, name, target, sizeof(target) - 1) < 0)
		return;

	const char *rest = target;

	for (; text_starts(rest, "../"); rest += strlen("../"))
		climbed++;
	if (strstr(rest, "..") || climbed + 1 >= at.depth ||
	    (*rest == '/' && !text_starts(rest, "/usr/") && !text_starts(rest, "/etc/")))
		reach(cursor->walk, at.area, cursor->path.data);
}

static void look_at_launcher(struct walk *walk, enum walk_area area, const char *path)
{
	AUTO_STRLIST struct strlist programs = { 0 };

	launchers_read(path, &programs);
	for (size_t i = 0; i < programs.count; i++)
		reach(walk, area, programs.items[i]);
}

static void look_at_program(struct walk *walk, const char *path, const struct stat *status)
{
	if (((status->st_mode & S_ISUID) && status->st_uid != walk->agent->uid) ||
	    ((status->st_mode & S_ISGID) && status->st_gid != walk->agent->gid))
		strlist_add(&walk->setuid, path);
	if (lgetxattr(path, "security.capability", NULL, 0) > 0)
		strlist_add(&walk->capable, path);
}

static bool worth_entering(const struct cursor *cursor, const struct stat *status, struct position at)
{
	const char *path = cursor->path.data;
	const bool shared = (status->st_mode & S_IXGRP) &&
			    (status->st_gid != 0 || lgetxattr(path, "system.posix_acl_access", NULL, 0) > 0);

	if (!(status->st_mode & S_IXOTH) && !shared && status->st_uid != cursor->walk->agent->uid)
		return false;
	if (at.area != NO_AREA)
		return at.agent_levels <= 1;
	return at.agent_levels <= WALK_AGENT_LEVELS && !cursor->walk->areas_only && !strlist_has(&cursor->nosuid, path);
}

static void enter(struct cursor *cursor, int parent, const char *name, struct position at);

// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it
static void visit(struct cursor *cursor, int directory, const char *name, unsigned char type, struct position at)
{
	struct walk *walk = cursor->walk;
	const char *path = cursor->path.data;
	struct stat status;

	walk->entries++;
	/* Even a stat can hang on a network file system whose server is gone. */
	if (type != DT_REG && type != DT_LNK && strlist_has(&cursor->barred, path))
		return;
	if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
		return;
	if (at.area != NO_AREA && doubtful(walk, &status) && !listed(gifts, ARRAY_SIZE(gifts), path, text_starts))
		strlist_add(&walk->doubtful[at.area], path);
	if (S_ISLNK(status.st_mode) && at.area != NO_AREA && at.agent_levels == 0)
		look_at_link(cursor, directory, name, at);
	if (S_ISREG(status.st_mode) && (status.st_mode & 0111) && !walk->areas_only)
		look_at_program(walk, path, &status);
	if (S_ISREG(status.st_mode) && (at.area == AREA_UNITS || at.area == AREA_CRON) && text_starts(path, "/etc/"))
		look_at_launcher(walk, at.area, path);
	at.agent_levels += at.agent_levels > 0 || status.st_uid == walk->agent->uid;
	if (S_ISDIR(status.st_mode) && worth_entering(cursor, &status, at))
		enter(cursor, directory, name, at);
}

// NOLINTNEXTLINE(misc-no-recursion): DEPTH_MAX bounds it
static void enter(struct cursor *cursor, int parent, const char *name, struct position at)
{
	const size_t length = cursor->path.length;
	AUTO_CLOSE int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	DIR *stream = fd >= 0 && at.depth < DEPTH_MAX ? fdopendir(fd) : NULL;

	if (!stream) {
		/* What is removed or replaced under the walk was not missed. */
		if (fd >= 0 || (errno != ENOENT && errno != ENOTDIR && errno != ELOOP))
			strlist_add(&cursor->walk->missed, buffer_text(&cursor->path));
		return;
	}
	take_fd(&fd);
	at.depth++;
	for (const struct dirent *entry = readdir(stream); entry; entry = readdir(stream)) {
		struct position inner = at;

		if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
			continue;
		buffer_add_text(&cursor->path, "/");
		buffer_add_text(&cursor->path, entry->d_name);
		inner.area = at.depth <= 4 ? area_at(cursor->path.data, at.area) : at.area;
		visit(cursor, dirfd(stream), entry->d_name, entry->d_type, inner);
		cursor->path.data[cursor->path.length = length] = '\0';
	}
	closedir(stream);
}

static void start_at(struct cursor *cursor, const char *path, enum walk_area area)
{
	buffer_free(&cursor->path);
	buffer_add_text(&cursor->path, path);
	visit(cursor, AT_FDCWD, path, DT_UNKNOWN, (struct position){ .area = area, .depth = 1 });
}

void walk_run(struct walk *walk)
{
	struct cursor cursor = { .walk = walk };

	read_mounts(&cursor);
	enter(&cursor, AT_FDCWD, "/", (struct position){ .area = NO_AREA });
	/* The walk from the top does not get to these where /run or /var is nosuid, or only areas are wanted. */
	for (size_t i = 0; i < ARRAY_SIZE(places); i++)
		if (text_starts(places[i].path, "/run/") || text_starts(places[i].path, "/var/"))
			start_at(&cursor, places[i].path, places[i].area);
	for (size_t i = 0; i < ARRAY_SIZE(parents); i++)
		strlist_add(&walk->doubtful[AREA_CONFIG], parents[i]);
	look_at_launcher(walk, AREA_CRON, "/var/spool/cron/crontabs/root");
	look_at_launcher(walk, AREA_CRON, "/var/spool/cron/root");
	for (size_t i = 0; i < AREA_COUNT; i++)
		strlist_sort(&walk->doubtful[i]);
	strlist_sort(&walk->setuid);
	strlist_sort(&walk->capable);
	strlist_free(&cursor.barred);
	strlist_free(&cursor.nosuid);
	buffer_free(&cursor.path);
}
