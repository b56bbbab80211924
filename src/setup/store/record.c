#include "setup/store/record.h"

#include <ctype.h>
#include <fcntl.h>
#include <pwd.h>
#include <string.h>
#include <sys/file.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "setup/output.h"
#include "setup/ssh/destination.h"

#define RECORD_FILE "record.json"

enum { NAME_MAX_LENGTH = 63, RECORD_SIZE_MAX = 32 << 20 };

void record_free(struct record *record)
{
	if (record->lock > 0)
		close(record->lock);
	free(record->name);
	free(record->directory);
	json_decref(record->json);
	*record = (struct record){ 0 };
}

int record_check_name(const char *name, struct error *err)
{
	bool valid = isalnum((unsigned char)name[0]) && strlen(name) <= NAME_MAX_LENGTH;

	for (const char *at = name; valid && *at; at++)
		valid = isalnum((unsigned char)*at) || strchr("._-", *at);
	if (valid)
		return 0;
	return error_set(err, ERROR_USAGE,
			 "\"%s\" cannot name a box: use up to %d letters, digits, dots, dashes and underscores, "
			 "starting with a letter or digit",
			 name, NAME_MAX_LENGTH);
}

char *record_store_directory(void)
{
	const char *state = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (state && state[0] == '/')
		return xasprintf("%s/agentbox", state);
	if (!home || !*home) {
		const struct passwd *user = getpwuid(getuid());

		home = user ? user->pw_dir : "/nonexistent";
	}
	return xasprintf("%s/.local/state/agentbox", home);
}

char *record_path(const struct record *record, const char *file)
{
	return xasprintf("%s/%s", record->directory, file);
}

static bool is_recorded(const char *name)
{
	AUTO_FREE char *store = record_store_directory();
	AUTO_FREE char *path = xasprintf("%s/%s/" RECORD_FILE, store, name);
	struct error ignored;

	return record_check_name(name, &ignored) == 0 && file_exists(path);
}

int record_list(struct strlist *names, struct error *err)
{
	AUTO_FREE char *store = record_store_directory();
	AUTO_STRLIST struct strlist entries = { 0 };

	if (file_list(store, &entries, err) < 0)
		return -EIO;
	for (size_t i = 0; i < entries.count; i++)
		if (is_recorded(entries.items[i]))
			strlist_add(names, entries.items[i]);
	return 0;
}

int record_new(const char *name, struct record *record, struct error *err)
{
	AUTO_FREE char *store = record_store_directory();
	char now[CLOCK_TEXT_SIZE];

	if (record_check_name(name, err) < 0)
		return -EINVAL;
	*record = (struct record){
		.name = xstrdup(name),
		.directory = xasprintf("%s/%s", store, name),
		.json = json_pack("{s:i, s:s, s:s}", "format", JSON_FORMAT, "name", name, "created",
				  clock_format(time(NULL), now)),
	};
	return 0;
}

static int load(struct record *record, struct error *err)
{
	AUTO_FREE char *path = record_path(record, RECORD_FILE);
	json_t *json = NULL;
	const int status = json_read_file(path, RECORD_SIZE_MAX, &json, err);

	if (status < 0) {
		err->code = ERROR_RECORD;
		return status;
	}
	json_decref(record->json);
	record->json = json;
	record->stored = true;
	return 0;
}

static int open_named(const char *name, struct record *record, struct error *err)
{
	AUTO_RECORD struct record opened = { 0 };

	if (record_new(name, &opened, err) < 0 || load(&opened, err) < 0)
		return -EIO;
	*record = opened;
	opened = (struct record){ 0 };
	return 0;
}

static bool is_at(const struct record *record, const char *host, unsigned port)
{
	const json_t *route = json_object_get(record->json, "route");

	return (strcasecmp(json_get_string(route, "destination"), host) == 0 ||
		strcasecmp(json_get_string(route, "host"), host) == 0) &&
	       (port == 0 || json_get_integer(route, "port") == port);
}

int record_open_at(const char *host, unsigned port, struct record *record, struct error *err)
{
	AUTO_STRLIST struct strlist names = { 0 };
	AUTO_STRLIST struct strlist matches = { 0 };

	if (record_list(&names, err) < 0)
		return -EIO;
	for (size_t i = 0; i < names.count; i++) {
		AUTO_RECORD struct record candidate = { 0 };
		struct error ignored;

		if (open_named(names.items[i], &candidate, &ignored) == 0 && is_at(&candidate, host, port))
			strlist_add(&matches, names.items[i]);
	}
	if (matches.count == 1)
		return open_named(matches.items[0], record, err);
	if (matches.count == 0) {
		error_format(err, ERROR_USAGE, "no box is recorded as %s. See agentbox-setup list", host);
		return -ENOENT;
	}

	AUTO_FREE char *list = strlist_join(&matches, ", ");

	return error_set(err, ERROR_USAGE, "%s is the address of several boxes: name one of %s", host, list);
}

int record_open_name(const char *name, struct record *record, struct error *err)
{
	if (is_recorded(name))
		return open_named(name, record, err);
	error_format(err, ERROR_USAGE, "no box is recorded as %s. See agentbox-setup list", name);
	return -ENOENT;
}

int record_open(const char *box, struct record *record, struct error *err)
{
	AUTO_DESTINATION struct destination address = { 0 };
	struct error ignored;

	if (is_recorded(box) || destination_parse(box, &address, &ignored) < 0)
		return record_open_name(box, record, err);
	return record_open_at(address.host, address.port, record, err);
}

/* The lock is outside the record's directory, which a first apply that fails should not leave behind. */
static int open_lock(const struct record *record, struct error *err)
{
	AUTO_FREE char *store = file_parent(record->directory);
	AUTO_FREE char *locks = xasprintf("%s/.locks", store);
	AUTO_FREE char *path = xasprintf("%s/%s", locks, record->name);

	if (file_make_directories(locks, 0700, err) < 0)
		return -EIO;

	const int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	return fd < 0 ? error_errno(err, "cannot open %s", path) : fd;
}

int record_lock(struct record *record, struct error *err)
{
	if (record->lock > 0)
		return 0;

	AUTO_CLOSE int fd = open_lock(record, err);

	if (fd < 0)
		return fd;
	if (flock(fd, LOCK_EX | LOCK_NB) < 0) {
		output_progress("%s: waiting for another run to finish", record->name);
		if (flock(fd, LOCK_EX) < 0)
			return error_errno(err, "cannot lock the record of %s", record->name);
	}
	if (record->stored && !is_recorded(record->name))
		return error_set(err, ERROR_RECORD, "another run has just forgotten %s", record->name);
	if (is_recorded(record->name) && load(record, err) < 0)
		return -EIO;
	record->lock = take_fd(&fd);
	return 0;
}

int record_save(const struct record *record, struct error *err)
{
	AUTO_FREE char *path = record_path(record, RECORD_FILE);

	if (file_make_directories(record->directory, 0700, err) == 0 &&
	    json_write_file(path, record->json, 0600, err) == 0)
		return 0;
	err->code = ERROR_RECORD;
	return -EIO;
}

int record_remove(const struct record *record, struct error *err)
{
	AUTO_FREE char *path = record_path(record, RECORD_FILE);

	/* The record goes first, so that an interrupted removal leaves no box with half its files. */
	return file_remove_tree(path, err) < 0 ? -EIO : file_remove_tree(record->directory, err);
}

static void move_entries(const json_t *entries, struct strlist *into, struct strlist *out_of)
{
	AUTO_STRLIST struct strlist list = { 0 };

	json_to_strlist(entries, &list);
	for (size_t i = 0; i < list.count; i++) {
		strlist_remove(out_of, list.items[i]);
		strlist_add_once(into, list.items[i]);
	}
}

void record_overlay_onto(const struct record *record, struct policy *policy)
{
	const json_t *overlay = json_object_get(record->json, "overlay");

	move_entries(json_object_get(overlay, "allow"), &policy->egress.allow, &policy->egress.deny);
	move_entries(json_object_get(overlay, "deny"), &policy->egress.deny, &policy->egress.allow);
}

int record_policy(const struct record *record, struct policy *policy, struct error *err)
{
	if (!json_object_get(record->json, "policy"))
		return error_set(err, ERROR_RECORD, "%s is not set up yet. Run create or apply again", record->name);
	if (policy_from_json(json_object_get(record->json, "policy"), policy, err) < 0) {
		err->code = ERROR_RECORD;
		return error_wrap(err, "the recorded policy of %s", record->name);
	}
	record_overlay_onto(record, policy);
	return 0;
}
