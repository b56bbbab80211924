#include "setup/workday/landing.h"

#include <fcntl.h>
#include <nettle/base64.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

/* An entry is charged a block and its name, so that room bounds the number of files and our memory too. */
enum { PATH_LENGTH_MAX = 4200, ENTRY_COST = 4096, PROBLEMS_MAX = 1000, REMEMBERED_MAX = 100000, SPARE_NAMES = 100 };

void landing_free(struct landing *landing)
{
	free(landing->directory);
	cleanup_close(&landing->root);
	cleanup_close(&landing->file);
	strlist_free(&landing->problems);
	strlist_free(&landing->heads);
	strlist_free(&landing->links);
	strlist_free(&landing->gitfiles);
}

int landing_open(struct landing *landing, const char *directory, uint64_t room, struct error *err)
{
	AUTO_STRLIST struct strlist names = { 0 };
	char token[TOKEN_HEX_SIZE];

	if (file_make_directories(directory, 0700, err) < 0 || file_list(directory, &names, err) < 0 ||
	    digest_random_token(token, err) < 0)
		return -EIO;
	if (names.count > 0)
		return error_set(err, ERROR_USAGE, "%s is not empty. Name a new directory", directory);
	landing->directory = realpath(directory, NULL);
	landing->root = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (!landing->directory || landing->root < 0)
		return error_errno(err, "cannot open %s", directory);
	snprintf(landing->held_name, sizeof(landing->held_name), "HEAD.%s", token);
	landing->room = room;
	return 0;
}

int landing_enter(const struct landing *landing, const char *path, bool create)
{
	AUTO_STRLIST struct strlist names = { 0 };
	int fd = fcntl(landing->root, F_DUPFD_CLOEXEC, 0);

	strlist_split(&names, path, "/");
	for (size_t i = 0; i < names.count && fd >= 0; i++) {
		const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
		int next = openat(fd, names.items[i], flags);

		if (next < 0 && errno == ENOENT && create && mkdirat(fd, names.items[i], 0755) == 0)
			next = openat(fd, names.items[i], flags);

		const int number = errno;

		close(fd);
		fd = next;
		errno = number;
	}
	return fd;
}

char *landing_split(const char *path, const char **name)
{
	const char *slash = strrchr(path, '/');

	*name = slash ? slash + 1 : path;
	return xstrndup(path, slash ? (size_t)(slash - path) : 0);
}

static bool stays_inside(const char *path)
{
	AUTO_FREE char *fenced = xasprintf("/%s/", path);

	return strlen(path) <= PATH_LENGTH_MAX && !strstr(fenced, "//") && !strstr(fenced, "/./") &&
	       !strstr(fenced, "/../");
}

static int spend(struct landing *landing, uint64_t bytes, struct error *err)
{
	if (bytes > landing->room)
		return error_set(err, ERROR_REFUSED, "the work is larger than --max-size");
	landing->room -= bytes;
	return 0;
}

/* One file that cannot land does not stop the others, but a full disk does. */
static int note_failure(struct landing *landing, const char *path, struct error *err)
{
	if (errno == ENOSPC || errno == EDQUOT || landing->problems.count >= PROBLEMS_MAX)
		return error_errno(err, "cannot write %s/%s", landing->directory, path);
	strlist_addf(&landing->problems, "%s: %s", path, strerror(errno));
	return 0;
}

static void close_file(struct landing *landing)
{
	const struct timespec modified = { .tv_sec = (time_t)landing->modified };

	if (landing->file >= 0)
		futimens(landing->file, (struct timespec[]){ modified, modified });
	cleanup_close(&landing->file);
}

static int take_data(struct landing *landing, const json_t *item, struct error *err)
{
	const char *text = json_get_string(item, "bytes");
	const json_int_t offset = json_get_integer(item, "offset");
	size_t length = BASE64_DECODE_LENGTH(strlen(text));
	AUTO_FREE uint8_t *bytes = xmalloc(length + 1);
	struct base64_decode_ctx decoder;

	base64_decode_init(&decoder);
	if (!base64_decode_update(&decoder, &length, bytes, strlen(text), text) || !base64_decode_final(&decoder) ||
	    offset < 0 || offset > landing->size || (json_int_t)length > landing->size - offset)
		return error_set(err, ERROR_PROTOCOL, "the box sent data that belongs to no file");
	if (spend(landing, length < ENTRY_COST && offset > 0 ? ENTRY_COST : length, err) < 0)
		return -EFBIG;
	if (landing->file < 0)
		return 0;
	if (lseek(landing->file, (off_t)offset, SEEK_SET) < 0 || file_write_all(landing->file, bytes, length) < 0)
		return error_errno(err, "cannot write in %s", landing->directory);
	landing->bytes += length;
	return 0;
}

static int create_as(struct landing *landing, int parent, const char *name, const json_t *item)
{
	if (text_equal(json_get_string(item, "type"), "link")) {
		AUTO_FREE char *target = text_decode(json_get_string(item, "target"));

		return symlinkat(target, parent, name);
	}
	landing->file = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC,
			       json_get_bool(item, "executable") ? 0755 : 0644);
	return landing->file < 0 ? -1 : ftruncate(landing->file, (off_t)landing->size);
}

/* Two names of the box can be one here, where letter case may not count. */
static int create_beside(struct landing *landing, int parent, const char *name, const json_t *item)
{
	int status = -1;

	for (int i = 1; i <= SPARE_NAMES && status < 0 && errno == EEXIST; i++) {
		AUTO_FREE char *spare = xasprintf("%s.%d.from-box", name, i);

		status = create_as(landing, parent, spare, item);
	}
	return status;
}

static int take_leaf(struct landing *landing, const char *path, const json_t *item, struct error *err)
{
	const char *name = NULL;
	AUTO_FREE char *directory = landing_split(path, &name);
	AUTO_CLOSE int parent = landing_enter(landing, directory, true);
	const bool head = strcasecmp(name, "HEAD") == 0;
	const char *safe = strcasecmp(name, ".git") == 0 ? ".git.from-box" : name;

	if (parent < 0)
		return note_failure(landing, path, err);
	if (create_as(landing, parent, head ? landing->held_name : safe, item) == 0) {
		if (head)
			strlist_add(&landing->heads, path);
		if (text_equal(json_get_string(item, "type"), "link"))
			strlist_add(&landing->links, path);
	} else if (create_beside(landing, parent, name, item) < 0) {
		return note_failure(landing, path, err);
	}
	landing->files++;
	return 0;
}

static int take_gitfile(struct landing *landing, const char *path, const json_t *item, struct error *err)
{
	AUTO_FREE char *target = text_decode(json_get_string(item, "target"));

	if (!stays_inside(target))
		return error_set(err, ERROR_PROTOCOL, "the box sent the path \"%.200s\"", target);
	strlist_extend(&landing->gitfiles, (const char *const[]){ path, target, NULL });
	return 0;
}

int landing_take(void *context, json_t *item, struct error *err)
{
	struct landing *landing = context;
	const char *type = json_get_string(item, "type");

	if (text_equal(type, "data"))
		return take_data(landing, item, err);

	AUTO_FREE char *path = text_decode(json_get_string(item, "path"));

	close_file(landing);
	landing->size = json_get_integer(item, "size");
	landing->modified = json_get_integer(item, "modified");
	if (!stays_inside(path))
		return error_set(err, ERROR_PROTOCOL, "the box sent the path \"%.200s\"", path);
	if (landing->heads.count + landing->links.count + landing->gitfiles.count > REMEMBERED_MAX)
		return error_set(err, ERROR_REFUSED, "the work has more than %d links and repositories",
				 REMEMBERED_MAX);
	if (spend(landing, ENTRY_COST + strlen(path), err) < 0)
		return -EFBIG;
	if (text_equal(type, "file") || text_equal(type, "link"))
		return take_leaf(landing, path, item, err);
	if (text_equal(type, "gitfile"))
		return take_gitfile(landing, path, item, err);
	if (!text_equal(type, "directory"))
		return error_set(err, ERROR_PROTOCOL, "the box sent an entry of the type \"%.50s\"", type);

	AUTO_CLOSE int made = landing_enter(landing, path, true);

	return made < 0 ? note_failure(landing, path, err) : 0;
}

void landing_finish(struct landing *landing)
{
	close_file(landing);
	landing_disarm(landing);
}
