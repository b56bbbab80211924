/* The last stage of reading a policy: what depends on more than one key. */
#include "common/base/alloc.h"
#include "common/egress/rules.h"
#include "common/policy/entry.h"
#include "setup/policy/draft.h"
#include "setup/policy/presets.h"

enum { HTTP_PORT = 80, HTTPS_PORT = 443 };

/* Only what the owner wrote is worth a warning. */
static void warn(struct draft *draft, const char *key, const char *problem)
{
	const char *origin = json_get_string(draft->origins, key);

	if (*origin)
		strlist_addf(&draft->warnings, "%s: %s %s", origin, key, problem);
}

static bool holds_names(const struct strlist *entries)
{
	struct egress_entry entry;
	struct error unused;

	for (size_t i = 0; i < entries->count; i++)
		if (egress_entry_parse(entries->items[i], &entry, &unused) == 0 && entry.kind != ENTRY_ADDRESS)
			return true;
	return false;
}

static void resolve_ports_mode(struct draft *draft)
{
	struct policy *policy = &draft->policy;

	if (policy->egress.presets.count > 0)
		warn(draft, "egress.presets", "has no effect in ports mode. Set egress.mode = \"names\"");
	if (holds_names(&policy->egress.allow))
		warn(draft, "egress.allow", "holds names, which have no effect in ports mode: only addresses do");
	if (holds_names(&policy->egress.deny))
		warn(draft, "egress.deny", "holds names, which are NOT denied in ports mode: only addresses are");
	strlist_free(&policy->egress.presets);
}

/* allowed tells which list the entry is in. */
static void warn_if_half_denied(struct draft *draft, const struct rules *rules, const char *text, bool allowed)
{
	struct egress_entry entry;
	struct error unused;

	if (egress_entry_parse(text, &entry, &unused) < 0 || entry.kind != ENTRY_NAME)
		return;

	const bool https_denied = rules_deny_name(rules, entry.name, HTTPS_PORT, NULL);
	AUTO_FREE char *problem = NULL;

	/* Whoever denies a forge by name would not expect git over SSH to go on working. */
	if (allowed && https_denied && !rules_deny_name(rules, entry.name, entry.port, NULL))
		problem = xasprintf("closes %s on port 443 only: %s stays open", entry.name, text);
	/* Nor would whoever pastes an http:// URL expect that of HTTPS. */
	else if (!allowed && entry.port == HTTP_PORT && !https_denied &&
		 rules_list_name(rules, entry.name, (struct service){ HTTPS_PORT, true }))
		problem = xasprintf("closes %s on port 80 only: https://%s stays open", entry.name, entry.name);
	if (problem)
		warn(draft, "egress.deny", problem);
}

static void warn_of_other_ports(struct draft *draft)
{
	const struct strlist *allow = &draft->policy.egress.allow;
	const struct strlist *deny = &draft->policy.egress.deny;
	AUTO_RULES struct rules rules = { 0 };
	struct error unused;

	if (rules_build(allow, deny, &rules, &unused) < 0)
		return;
	for (size_t i = 0; i < allow->count; i++)
		warn_if_half_denied(draft, &rules, allow->items[i], true);
	for (size_t i = 0; i < deny->count; i++)
		warn_if_half_denied(draft, &rules, deny->items[i], false);
}

static int resolve_names_mode(struct draft *draft, struct error *err)
{
	struct policy *policy = &draft->policy;
	const struct strlist *ports = &policy->egress.ports;

	if (ports->count > (strlist_has(ports, "443") ? 1U : 0U))
		warn(draft, "egress.ports", "has no effect in names mode. List HOST:PORT in egress.allow");
	if (strlist_has(&policy->egress.allow, "*"))
		warn(draft, "egress.allow", "holds *, so the agent can reach every public HTTPS host");
	for (size_t i = 0; i < policy->egress.presets.count; i++) {
		AUTO_PRESET struct preset preset = { 0 };

		if (preset_read(policy->egress.presets.items[i], policy, &preset, err) < 0)
			return -EINVAL;
		strlist_extend(&policy->egress.allow, strlist_argv(&preset.allow));
	}
	return 0;
}

int draft_resolve(struct draft *draft, struct error *err)
{
	struct policy *policy = &draft->policy;
	const char *agent = json_get_string(draft->origins, "agent.user");

	if (policy_check(policy, err) < 0)
		return error_wrap(err, "%s", *agent ? agent : json_get_string(draft->origins, "admin.user"));
	if (policy->egress.mode == EGRESS_PORTS)
		resolve_ports_mode(draft);
	else if (resolve_names_mode(draft, err) < 0)
		return -EINVAL;
	if (*policy->egress.npm_registry && !strlist_has(&policy->egress.presets, PRESET_NPM)) {
		warn(draft, "egress.npm_registry", "has no effect without the npm preset");
		policy->egress.npm_registry[0] = '\0';
	}
	strlist_sort(&policy->egress.allow);
	strlist_sort(&policy->egress.deny);
	if (policy->egress.mode == EGRESS_NAMES)
		warn_of_other_ports(draft);
	return 0;
}
