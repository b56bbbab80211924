#include "setup/store/ledger.h"

#include "common/base/clock.h"
#include "common/base/text.h"
#include "setup/output.h"

#define LEDGER_FILE "ledger.json"

static const char *const kind_names[] = {
	[LEDGER_BROKERED] = "brokered",
	[LEDGER_PLAIN] = "plain",
	[LEDGER_DEPLOY_KEY] = "deploy-key",
	[LEDGER_FORWARDED] = "forwarded",
};

const char *ledger_kind_name(enum ledger_kind kind)
{
	return kind_names[kind];
}

static int load(const struct record *record, json_t **ledger, struct error *err)
{
	AUTO_FREE char *path = record_path(record, LEDGER_FILE);
	const int status = json_read_file(path, FILE_CONFIG_MAX, ledger, err);

	if (status != -ENOENT)
		return status;
	*ledger = json_pack("{s:i, s:[]}", "format", JSON_FORMAT, "entries");
	return 0;
}

static int save(const struct record *record, const json_t *ledger, struct error *err)
{
	AUTO_FREE char *path = record_path(record, LEDGER_FILE);

	return json_write_file(path, ledger, 0600, err);
}

static bool has(const json_t *entry, const char *key, const char *value)
{
	return text_equal(json_get_string(entry, key), value);
}

static void stamp(json_t *entry, const char *key)
{
	char now[CLOCK_TEXT_SIZE];

	json_object_set_new(entry, key, json_string(clock_format(time(NULL), now)));
}

int ledger_read(const struct record *record, json_t **entries, struct error *err)
{
	AUTO_JSON json_t *ledger = NULL;

	if (load(record, &ledger, err) < 0)
		return -EIO;
	*entries = json_incref(json_ensure_array(ledger, "entries"));
	return 0;
}

static bool matches(const json_t *entry, const struct ledger_entry *wanted)
{
	return has(entry, "kind", kind_names[wanted->kind]) && has(entry, "name", wanted->name) &&
	       has(entry, "fingerprint", wanted->fingerprint);
}

static json_t *find_or_append(json_t *entries, const struct ledger_entry *wanted)
{
	json_t *entry = NULL;
	size_t i = 0;

	json_array_foreach(entries, i, entry)
		if (matches(entry, wanted))
			return entry;
	entry = json_pack("{s:s, s:o, s:o}", "kind", kind_names[wanted->kind], "name", json_text(wanted->name),
			  "fingerprint", json_text(wanted->fingerprint));
	json_array_append_new(entries, entry);
	return entry;
}

int ledger_add(const struct record *record, const struct ledger_entry *entry, struct error *err)
{
	AUTO_JSON json_t *ledger = NULL;

	if (load(record, &ledger, err) < 0)
		return -EIO;

	json_t *stored = find_or_append(json_ensure_array(ledger, "entries"), entry);

	json_object_set_new(stored, "revoke", json_text(entry->revoke));
	json_object_del(stored, "removed");
	stamp(stored, "given");
	return save(record, ledger, err);
}

/* A NULL name stands for every entry. */
static int note_removed(const struct record *record, const char *name, const struct ledger_entry *kept,
			struct error *err)
{
	AUTO_JSON json_t *ledger = NULL;
	json_t *entry = NULL;
	bool changed = false;
	size_t i = 0;

	if (load(record, &ledger, err) < 0)
		return -EIO;
	json_array_foreach(json_object_get(ledger, "entries"), i, entry) {
		if (!ledger_is_on_box(entry) || (name && !has(entry, "name", name)) || (kept && matches(entry, kept)))
			continue;
		stamp(entry, "removed");
		changed = true;
	}
	return changed ? save(record, ledger, err) : 0;
}

int ledger_note_removed(const struct record *record, const char *name, struct error *err)
{
	return note_removed(record, name, NULL, err);
}

int ledger_note_replaced(const struct record *record, const struct ledger_entry *kept, struct error *err)
{
	return note_removed(record, kept->name, kept, err);
}

int ledger_note_wiped(const struct record *record, struct error *err)
{
	return note_removed(record, NULL, NULL, err);
}

bool ledger_is_on_box(const json_t *entry)
{
	return !json_object_get(entry, "removed") && !has(entry, "kind", kind_names[LEDGER_FORWARDED]);
}

void ledger_print_revocations(const json_t *entries)
{
	const json_t *entry = NULL;
	size_t i = 0;

	json_array_foreach(entries, i, entry) {
		output_line("  %s (%s, %s, given %s)", json_get_string(entry, "name"), json_get_string(entry, "kind"),
			    json_get_string(entry, "fingerprint"), json_get_string(entry, "given"));
		output_line("    revoke: %s", json_get_string(entry, "revoke"));
	}
}
