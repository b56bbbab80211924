/* A policy file that is accepted prints as a file that reads back the same. No other file is opened. */
#include <stdint.h>

#include "setup/policy/draft.h"
#include "setup/policy/key_file.h"
#include "setup/policy/policy_file.h"
#include "setup/policy/scan.h"
#include "setup/policy/source.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool names_a_file(const config_t *config, const char *key)
{
	const config_setting_t *keys = config_lookup(config, key);

	for (int i = 0; keys && i < config_setting_length(keys); i++) {
		const char *item = config_setting_get_string_elem(keys, i);

		if (item && key_file_is_path(item))
			return true;
	}
	return false;
}

static json_t *resolve(const char *text, struct draft *draft)
{
	CLEANUP(config_destroy) config_t config;
	struct error err;

	config_init(&config);
	if (scan_into_config("fuzz", text, &config, &err) < 0 || names_a_file(&config, "agent.keys") ||
	    names_a_file(&config, "admin.keys") || draft_start(draft, &err) < 0 ||
	    draft_overlay(draft, &config, "fuzz", &err) < 0 || draft_resolve(draft, &err) < 0)
		return NULL;
	return policy_to_json(&draft->policy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = NULL;
	AUTO_DRAFT struct draft first = { 0 };
	AUTO_DRAFT struct draft second = { 0 };
	AUTO_STRLIST struct strlist lines = { 0 };
	struct error err;

	if (source_decode((const char *)data, size, &text, &err) < 0)
		return 0;

	AUTO_JSON json_t *given = resolve(text, &first);

	if (!given)
		return 0;
	policy_lines(&first.policy, &lines);

	AUTO_FREE char *shown = strlist_join(&lines, "\n");
	AUTO_JSON json_t *again = resolve(shown, &second);

	if (!json_equal(given, again))
		abort();
	return 0;
}
