#include "guard/workday/tools.h"

#include <ctype.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/policy/entry.h"
#include "common/policy/keys.h"
#include "guard/workday/vault.h"

#define PLACEHOLDER "agentbox-placeholder"

enum { HOSTS_NAMED_MAX = 60 };

/* With a key in ANTHROPIC_API_KEY, Claude Code's first run would stop at a question. */
static const struct service {
	const char *name;
	const char *url_variable;
	const char *url_suffix;
	const char *key_variable;
} services[] = {
	{ "anthropic", "ANTHROPIC_BASE_URL", "", "ANTHROPIC_AUTH_TOKEN" },
	{ "openai", "OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY" },
	{ "gemini", "GOOGLE_GEMINI_BASE_URL", "", "GEMINI_API_KEY" },
};

static json_t *variables_for(const char *name)
{
	AUTO_FREE char *url = vault_base_url(name);
	AUTO_FREE char *variable = xasprintf("%s_BASE_URL", name);

	for (size_t i = 0; i < ARRAY_SIZE(services); i++)
		if (text_equal(name, services[i].name))
			return json_pack("{s:s+, s:s}", services[i].url_variable, url, services[i].url_suffix,
					 services[i].key_variable, PLACEHOLDER);
	for (char *letter = variable; *letter; letter++)
		*letter = (char)(isalnum((unsigned char)*letter) ? toupper((unsigned char)*letter) : '_');
	return json_pack("{s:s}", variable, url);
}

char *tools_environment(json_t *secrets)
{
	struct buffer lines = { 0 };
	const char *name = NULL;
	const json_t *secret = NULL;

	json_object_foreach(secrets, name, secret) {
		AUTO_JSON json_t *variables = variables_for(name);
		const char *variable = NULL;
		const json_t *value = NULL;

		json_object_foreach(variables, variable, value) {
			AUTO_FREE char *quoted = text_shell_quote(json_string_value(value));

			buffer_printf(&lines, "export %s=%s\n", variable, quoted);
		}
	}
	return buffer_take(&lines);
}

static json_t *domains_of(const struct strlist *entries)
{
	AUTO_STRLIST struct strlist names = { 0 };
	struct egress_entry entry;
	struct error ignored;

	for (size_t i = 0; i < entries->count; i++)
		if (egress_entry_parse(entries->items[i], &entry, &ignored) == 0 &&
		    (entry.kind == ENTRY_NAME || entry.kind == ENTRY_BELOW))
			strlist_addf(&names, "%s%s", entry.kind == ENTRY_BELOW ? "*." : "", entry.name);
	strlist_sort(&names);
	return json_from_strlist(&names);
}

static void add_sandbox(json_t *settings, const struct policy *policy, const struct strlist *denied)
{
	json_object_set_new(settings, "sandbox",
			    json_pack("{s:b, s:b, s:{s:o}, s:{s:o}}", "enabled", true, "failIfUnavailable", true,
				      "filesystem", "denyRead", json_from_strlist(denied), "network", "allowedDomains",
				      domains_of(&policy->egress.allow)));
}

/* The sandbox holds for commands only. These rules are for Claude Code's own tools; "//" starts an absolute path. */
static void add_read_rules(json_t *settings, const struct strlist *denied)
{
	for (size_t i = 0; i < denied->count; i++) {
		json_t *rules = json_ensure_array(json_ensure_object(settings, "permissions"), "deny");

		json_array_append_new(rules, json_textf("Read(/%s)", denied->items[i]));
		json_array_append_new(rules, json_textf("Read(/%s/**)", denied->items[i]));
	}
}

char *tools_claude_settings(const struct policy *policy, json_t *secrets)
{
	AUTO_JSON json_t *settings = json_object();
	AUTO_STRLIST struct strlist denied = { 0 };

	strlist_extend(&denied, strlist_argv(&policy->claude.deny_read));
	add_read_rules(settings, &denied);
	strlist_extend(&denied, strlist_argv(&policy->verify.forbidden_reads));
	strlist_sort(&denied);
	if (policy->claude.sandbox)
		add_sandbox(settings, policy, &denied);
	if (policy->claude.permission_mode != CLAUDE_MODE_UNSET)
		json_object_set_new(json_ensure_object(settings, "permissions"), "defaultMode",
				    policy_key_get(policy_key_find("claude", "permission_mode"), policy));
	if (json_object_get(secrets, "anthropic"))
		json_object_set_new(settings, "env", variables_for("anthropic"));
	if (json_object_size(settings) == 0)
		return NULL;
	json_object_update_new(
		json_ensure_object(settings, "env"),
		json_pack("{s:s, s:s}", TOOLS_MARK, "1", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1"));
	return json_file_text(settings);
}

static void add_git_value(struct buffer *text, const char *key, const char *value)
{
	if (!*value)
		return;
	buffer_printf(text, "\t%s = \"", key);
	for (; *value; value++)
		buffer_printf(text, "%s%c", strchr("\"\\", *value) ? "\\" : "", *value);
	buffer_add_text(text, "\"\n");
}

char *tools_git_config(const struct policy *policy)
{
	struct buffer text = { 0 };

	buffer_add_text(&text, "# Written by agentbox. A user's own ~/.gitconfig overrides it.\n[user]\n");
	add_git_value(&text, "name", policy->git.name);
	add_git_value(&text, "email", policy->git.email);
	return buffer_take(&text);
}

static void add_items(struct buffer *text, const char *heading, const struct strlist *items)
{
	if (items->count == 0)
		return;
	buffer_printf(text, "\n%s", heading);
	for (size_t i = 0; i < items->count && i < HOSTS_NAMED_MAX; i++)
		buffer_printf(text, "%s `%s`", i > 0 ? "," : "", items->items[i]);
	buffer_add_text(text, items->count > HOSTS_NAMED_MAX ? ", and more.\n" : ".\n");
}

char *tools_reach(const struct policy *policy, json_t *secrets)
{
	struct buffer text = { 0 };
	const char *name = NULL;
	const json_t *secret = NULL;

	if (policy->egress.mode == EGRESS_PORTS)
		add_items(&text, "You can reach public addresses on these ports:", &policy->egress.ports);
	add_items(&text, "You can reach (on port 443 unless another is given):", &policy->egress.allow);
	if (text.length == 0)
		buffer_add_text(&text, "\nYou can reach no other machine.\n");
	add_items(&text, "These are refused in any case:", &policy->egress.deny);
	json_object_foreach(secrets, name, secret) {
		AUTO_FREE char *url = vault_base_url(name);

		buffer_printf(&text, "\nFor `https://%s`, call `%s`, which adds the key. You cannot read that key.\n",
			      json_get_string(secret, "host"), url);
	}
	return buffer_take(&text);
}
