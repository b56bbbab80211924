#include "guard/gate/settings.h"

#include <string.h>

#include "common/base/alloc.h"

enum { SETTINGS_FILE_MAX = 16 << 20 };

static char *text_of(const json_t *json, char digest[DIGEST_HEX_SIZE])
{
	char *text = json_file_text(json);

	digest_bytes(text, strlen(text), digest);
	return text;
}

char *gate_settings_text(const struct policy *policy, char digest[DIGEST_HEX_SIZE])
{
	AUTO_JSON json_t *json =
		json_pack("{s:i, s:o, s:o, s:o}", "format", JSON_FORMAT, "allow",
			  json_from_strlist(&policy->egress.allow), "deny", json_from_strlist(&policy->egress.deny),
			  "metadata", json_from_strlist(&policy->verify.metadata));

	return text_of(json, digest);
}

void gate_settings_free(struct gate_settings *settings)
{
	rules_free(&settings->rules);
	free(settings->metadata);
	free(settings->plain_hosts);
	*settings = (struct gate_settings){ 0 };
}

static void find_plain_hosts(const struct strlist *allow, struct gate_settings *settings)
{
	struct egress_entry entry;
	struct error ignored;

	for (size_t i = 0; i < allow->count; i++) {
		if (egress_entry_parse(allow->items[i], &entry, &ignored) < 0 || entry.kind != ENTRY_NAME || entry.tls)
			continue;
		settings->plain_hosts =
			xreallocarray(settings->plain_hosts, settings->plain_host_count + 1, sizeof(entry));
		settings->plain_hosts[settings->plain_host_count++] = entry;
	}
}

static int fill(const json_t *json, struct gate_settings *settings, struct error *err)
{
	AUTO_STRLIST struct strlist allow = { 0 };
	AUTO_STRLIST struct strlist deny = { 0 };
	AUTO_STRLIST struct strlist metadata = { 0 };

	json_to_strlist(json_object_get(json, "allow"), &allow);
	json_to_strlist(json_object_get(json, "deny"), &deny);
	json_to_strlist(json_object_get(json, "metadata"), &metadata);
	free(text_of(json, settings->digest));
	find_plain_hosts(&allow, settings);
	settings->metadata = xcalloc(metadata.count + 1, sizeof(*settings->metadata));
	for (size_t i = 0; i < metadata.count; i++)
		if (prefix_parse(metadata.items[i], &settings->metadata[settings->metadata_count++], err) < 0)
			return -EINVAL;
	return rules_build(&allow, &deny, &settings->rules, err);
}

int gate_settings_read(const char *path, struct gate_settings *settings, struct error *err)
{
	AUTO_JSON json_t *json = NULL;
	struct gate_settings read = { 0 };

	if (json_read_file(path, SETTINGS_FILE_MAX, &json, err) < 0)
		return -EINVAL;
	if (fill(json, &read, err) < 0) {
		gate_settings_free(&read);
		return error_wrap(err, "%s", path);
	}
	*settings = read;
	return 0;
}
