#include "setup/policy/presets.h"

#include <string.h>
#include <strings.h>

#include "common/base/alloc.h"
#include "common/base/embedded.h"
#include "common/base/text.h"
#include "setup/policy/nearest.h"
#include "setup/policy/policy_file.h"
#include "setup/policy/scan.h"

#define DIRECTORY "presets/"

extern const struct embedded_file embedded_policies[];

void preset_free(struct preset *preset)
{
	strlist_free(&preset->allow);
}

const char *preset_policy_text(const char *name)
{
	AUTO_FREE char *file = xasprintf("%s.conf", name);

	for (const struct embedded_file *known = embedded_policies; known->name; known++)
		if (!text_starts(known->name, DIRECTORY) && strcasecmp(known->name, file) == 0)
			return known->text;
	return NULL;
}

static void describe_unknown(const char *name, struct error *err)
{
	AUTO_STRLIST struct strlist names = { 0 };
	size_t nearest = 0;

	for (const struct embedded_file *known = embedded_policies; known->name; known++)
		if (text_starts(known->name, DIRECTORY))
			strlist_adopt(&names, xstrndup(known->name + strlen(DIRECTORY),
						       strcspn(known->name + strlen(DIRECTORY), ".")));
	strlist_sort(&names);
	for (size_t i = 1; i < names.count; i++)
		if (nearest_distance(name, names.items[i]) < nearest_distance(name, names.items[nearest]))
			nearest = i;

	AUTO_FREE char *listed = strlist_join(&names, ", ");

	error_format(err, ERROR_POLICY, "there is no preset \"%s\". The nearest is \"%s\", of %s", name,
		     strlist_argv(&names)[nearest], listed);
}

int preset_read(const char *name, const struct policy *policy, struct preset *preset, struct error *err)
{
	AUTO_FREE char *file = xasprintf(DIRECTORY "%s.conf", name);
	const char *text = embedded_find(embedded_policies, file);
	CLEANUP(config_destroy) config_t config;
	int publishes = 0;

	config_init(&config);
	if (!text) {
		describe_unknown(name, err);
		return -EINVAL;
	}
	if (scan_into_config(file, text, &config, err) < 0)
		return -EINVAL;

	const config_setting_t *allow = config_lookup(&config, "allow");

	if (!allow || !config_lookup_bool(&config, "publishes", &publishes))
		return error_set(err, ERROR_POLICY, "%s needs allow and publishes", file);
	*preset = (struct preset){ .publishes = publishes };
	for (int i = 0; i < config_setting_length(allow); i++)
		strlist_add(&preset->allow, config_setting_get_string_elem(allow, i));
	if (text_equal(name, PRESET_NPM) && *policy->egress.npm_registry)
		strlist_add(&preset->allow, policy->egress.npm_registry);
	return 0;
}

void policy_publishing_presets(const struct policy *policy, struct strlist *names)
{
	for (size_t i = 0; policy->egress.mode == EGRESS_NAMES && i < policy->egress.presets.count; i++) {
		const char *name = policy->egress.presets.items[i];
		AUTO_PRESET struct preset preset = { 0 };
		struct error unknown;

		/* Nothing can be promised of a preset that another version recorded. */
		if (preset_read(name, policy, &preset, &unknown) < 0 || preset.publishes)
			strlist_add(names, name);
	}
}
