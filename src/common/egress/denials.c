#include "common/egress/denials.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

bool event_is_denial(const json_t *event)
{
	return text_equal(json_get_string(event, "verdict"), "denied");
}

const char *event_subject(const json_t *event)
{
	const char *name = json_get_string(event, "name");
	const char *address = json_get_string(event, "address");

	if (*name)
		return name;
	return *address ? address : "-";
}

static bool read_entry(const json_t *event, const char *key, struct egress_entry *entry)
{
	struct error ignored;

	return egress_entry_parse(json_get_string(event, key), entry, &ignored) == 0;
}

bool entry_is_single(const struct egress_entry *entry)
{
	return entry->kind == ENTRY_NAME || (entry->kind == ENTRY_ADDRESS && prefix_is_address(&entry->address));
}

static char *command_for(const char *verb, const char *box, const struct egress_entry *entry, const char *option)
{
	AUTO_FREE char *text = egress_entry_format(entry);
	const char *quote = strpbrk(text, "*[") ? "'" : "";

	return xasprintf("agentbox-setup %s %s %s%s%s%s", verb, box, quote, text, quote, option);
}

char *denial_command(const json_t *event, const char *box)
{
	struct egress_entry entry;

	if (read_entry(event, "rule", &entry))
		return entry_is_single(&entry) ? command_for("allow", box, &entry, "")
					       : command_for("deny", box, &entry, " --remove");
	return read_entry(event, "entry", &entry) && entry_is_single(&entry) ? command_for("allow", box, &entry, "")
									     : NULL;
}

bool denial_is_lifted(const json_t *event, const struct rules *rules)
{
	struct egress_entry entry;

	if (!read_entry(event, "entry", &entry) && !read_entry(event, "rule", &entry))
		return false;
	if (entry.kind == ENTRY_ADDRESS)
		return rules_list_address(rules, &entry.address, entry.port, !prefix_is_public(&entry.address)) &&
		       !rules_deny_address(rules, &entry.address, entry.port, NULL);

	const char *name = json_get_string(event, "name");

	return rules_list_name(rules, name, (struct service){ entry.port, entry.tls }) &&
	       !rules_deny_name(rules, name, entry.port, NULL);
}

static char *group_key(const json_t *event)
{
	const char *entry = json_get_string(event, "entry");

	if (*entry || *json_get_string(event, "rule"))
		return xasprintf("%s %s %s", event_subject(event), entry, json_get_string(event, "rule"));
	return xasprintf("%s %s %lld %s", event_subject(event), json_get_string(event, "protocol"),
			 (long long)json_get_integer(event, "port"), json_get_string(event, "reason"));
}

static json_int_t sum(const json_t *a, const json_t *b, const char *key)
{
	json_int_t total = 0;

	return __builtin_add_overflow(json_get_integer(a, key), json_get_integer(b, key), &total) ? INT64_MAX : total;
}

void denials_add(json_t *groups, const json_t *event)
{
	static const char *const amounts[] = { "count", "sent", "received" };

	if (!event_is_denial(event))
		return;

	AUTO_FREE char *key = group_key(event);
	const json_t *before = json_object_get(groups, key);
	json_t *group = json_deep_copy(event);

	json_object_set_new(group, "first",
			    json_string(before ? json_get_string(before, "first") : json_get_string(event, "time")));
	for (size_t i = 0; i < ARRAY_SIZE(amounts); i++)
		json_object_set_new(group, amounts[i], json_integer(sum(before, event, amounts[i])));
	/* An object keeps the order of insertion. */
	json_object_del(groups, key);
	json_object_set_new(groups, key, group);
}

json_t *denials_list(json_t *groups, const struct rules *rules, const char *box)
{
	json_t *list = json_array();
	const char *key = NULL;
	json_t *group = NULL;

	json_object_foreach(groups, key, group) {
		AUTO_FREE char *command = denial_command(group, box);

		json_object_del(group, "command");
		if (command)
			json_object_set_new(group, "command", json_text(command));
		json_object_set_new(group, "lifted", json_boolean(denial_is_lifted(group, rules)));
		json_array_append(list, group);
	}
	return list;
}
