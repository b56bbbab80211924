#include "guard/egress/needed.h"

#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "guard/egress/log_lines.h"

struct needed {
	const char *path;
	json_t *entries; /* by key_of() */
	json_t *domains; /* the number of entries below each */
	json_t *incomplete;
	bool learning;
};

enum { KEY_SIZE = HOST_NAME_SIZE + 3 };

/* Made for every connection, so without formatting or allocation. */
static void key_of(const char *name, struct service service, char key[KEY_SIZE])
{
	key[0] = (char)(1 + (service.port & 0x3f));
	key[1] = (char)(1 + (service.port >> 6 & 0x3f));
	key[2] = (char)(1 + (service.port >> 12) + (service.tls ? 16 : 0));
	*stpncpy(key + 3, name, strnlen(name, HOST_NAME_SIZE - 1)) = '\0';
}

/* The last two labels. */
static const char *domain_of(const char *name)
{
	const char *top = strrchr(name, '.');
	const char *dot = top ? memrchr(name, '.', (size_t)(top - name)) : NULL;

	return dot ? dot + 1 : name;
}

static void note_incomplete(struct needed *needed, const char *what)
{
	AUTO_JSON json_t *line = json_pack("{s:i, s:s}", "format", JSON_FORMAT, "incomplete", what);

	if (!json_object_get(needed->incomplete, what) && log_lines_append(needed->path, line) >= 0)
		json_object_set_new(needed->incomplete, what, json_true());
}

/* The name, or the address as text. */
static const char *subject_of(const struct egress_entry *entry, char text[PREFIX_TEXT_SIZE])
{
	return entry->kind == ENTRY_ADDRESS ? prefix_format(&entry->address, text) : entry->name;
}

static void remember(struct needed *needed, const struct egress_entry *entry)
{
	char text[PREFIX_TEXT_SIZE];
	char key[KEY_SIZE];
	const char *subject = subject_of(entry, text);
	const char *domain = domain_of(subject);

	key_of(subject, (struct service){ entry->port, entry->tls }, key);
	json_object_set_new(needed->entries, key, json_true());
	json_object_set_new(needed->domains, domain, json_integer(json_get_integer(needed->domains, domain) + 1));
}

static void add(struct needed *needed, const struct egress_entry *entry)
{
	char text[PREFIX_TEXT_SIZE];
	const char *domain = domain_of(subject_of(entry, text));

	if (json_object_size(needed->entries) >= NEEDED_MAX) {
		note_incomplete(needed, "*");
	} else if (json_get_integer(needed->domains, domain) >= NEEDED_PER_DOMAIN_MAX) {
		note_incomplete(needed, domain);
	} else {
		AUTO_FREE char *written = egress_entry_format(entry);
		AUTO_JSON json_t *line = json_pack("{s:i, s:s}", "format", JSON_FORMAT, "entry", written);

		if (log_lines_append(needed->path, line) >= 0)
			remember(needed, entry);
	}
}

static bool is_known(const struct needed *needed, const char *subject, struct service service)
{
	char key[KEY_SIZE];

	key_of(subject, service, key);
	return json_object_get(needed->entries, key) != NULL;
}

void needed_add_name(struct needed *needed, const char *name, struct service service)
{
	if (is_known(needed, name, service))
		return;

	struct egress_entry entry = { .kind = ENTRY_NAME, .port = service.port, .tls = service.tls };

	snprintf(entry.name, sizeof(entry.name), "%s", name);
	add(needed, &entry);
}

void needed_add_address(struct needed *needed, const struct prefix *address, uint16_t port)
{
	char text[PREFIX_TEXT_SIZE];

	if (!is_known(needed, prefix_format(address, text), (struct service){ port, false }))
		add(needed, &(struct egress_entry){ .kind = ENTRY_ADDRESS, .address = *address, .port = port });
}

void needed_set_learning(struct needed *needed, bool learning)
{
	if (learning == needed->learning)
		return;

	AUTO_JSON json_t *line = json_pack("{s:i, s:b}", "format", JSON_FORMAT, "learning", learning);

	needed->learning = learning;
	if (learning) {
		unlink(needed->path);
		json_object_clear(needed->entries);
		json_object_clear(needed->domains);
		json_object_clear(needed->incomplete);
	}
	log_lines_append(needed->path, line);
}

struct needed *needed_open(const char *path)
{
	struct needed *needed = xmalloc(sizeof(*needed));
	AUTO_LOG_LINES struct log_lines lines = log_lines_open(path);
	struct egress_entry entry;
	struct error ignored;

	*needed = (struct needed){ path, json_object(), json_object(), json_object(), false };
	for (json_t *line = log_lines_next(&lines); line; line = log_lines_next(&lines)) {
		if (json_object_get(line, "learning"))
			needed->learning = json_get_bool(line, "learning");
		else if (json_object_get(line, "incomplete"))
			json_object_set_new(needed->incomplete, json_get_string(line, "incomplete"), json_true());
		else if (egress_entry_parse(json_get_string(line, "entry"), &entry, &ignored) == 0)
			remember(needed, &entry);
		json_decref(line);
	}
	return needed;
}

void needed_free(struct needed *needed)
{
	if (!needed)
		return;
	json_decref(needed->entries);
	json_decref(needed->domains);
	json_decref(needed->incomplete);
	free(needed);
}
