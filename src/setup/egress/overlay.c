#include "setup/egress/overlay.h"

#include "common/base/text.h"
#include "common/policy/entry.h"
#include "setup/converge.h"
#include "setup/output.h"

/* The last two tell the agent and its tools which hosts are allowed. */
static const char *const affected_steps[] = { "policy.store",	 "gate.service", "firewall.egress",
					      "agent.workspace", "agent.tools",	 NULL };

struct edit {
	const char *list; /* "allow" or "deny" */
	bool remove;
	struct strlist entries; /* in canonical form */
};

static bool is_allow(const struct edit *edit)
{
	return text_equal(edit->list, "allow");
}

static int read_entry(const char *text, struct edit *edit, struct error *err)
{
	struct egress_entry entry;

	if (egress_entry_parse(text, &entry, err) < 0)
		return -EINVAL;
	strlist_adopt(&edit->entries, egress_entry_format(&entry));
	if (entry.path_dropped)
		output_warning("an entry has no path: %s stands for the whole host",
			       edit->entries.items[edit->entries.count - 1]);
	return 0;
}

static struct egress_entry parsed(const char *canonical)
{
	struct egress_entry entry = { 0 };
	struct error ignored;

	egress_entry_parse(canonical, &entry, &ignored);
	return entry;
}

/* The first entry of the list that covers this one, or NULL. */
static const char *find_cover(const struct strlist *list, const struct egress_entry *inner)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct egress_entry outer = parsed(list->items[i]);

		if (egress_entry_covers(&outer, inner))
			return list->items[i];
	}
	return NULL;
}

static bool set_member(struct record *record, const char *list, const char *entry, bool member)
{
	json_t *overlay = json_ensure_object(record->json, "overlay");
	AUTO_STRLIST struct strlist entries = { 0 };

	json_to_strlist(json_object_get(overlay, list), &entries);

	const bool was_member = strlist_remove(&entries, entry);

	if (member)
		strlist_add(&entries, entry);
	strlist_sort(&entries);
	json_object_set_new(overlay, list, json_from_strlist(&entries));
	return was_member;
}

static int edit_entry(struct record *record, const struct policy *policy, const struct edit *edit, const char *entry,
		      struct error *err)
{
	const char *other = is_allow(edit) ? "deny" : "allow";

	if (edit->remove) {
		if (set_member(record, edit->list, entry, false) ||
		    !strlist_has(is_allow(edit) ? &policy->egress.allow : &policy->egress.deny, entry))
			return 0;
		return error_set(
			err, ERROR_USAGE,
			"%s: %s comes from the policy, not from %s. Change the policy and apply it, or run: agentbox-setup %s %s '%s'",
			record->name, entry, edit->list, other, record->name, entry);
	}
	if (policy->egress.mode == EGRESS_PORTS && parsed(entry).kind != ENTRY_ADDRESS)
		return error_set(
			err, ERROR_USAGE,
			"%s is in ports mode, where names are not checked, so it cannot %s %s. Give ADDRESS:PORT, or apply a policy with egress.mode = \"names\"",
			record->name, edit->list, entry);
	set_member(record, other, entry, false);
	set_member(record, edit->list, entry, true);
	return 0;
}

/* Changes the record in memory only, and checks that the result is still a policy. */
static int edit_record(struct record *record, const struct edit *edit, struct policy *after, struct error *err)
{
	AUTO_POLICY struct policy before = { 0 };
	AUTO_POLICY struct policy edited = { 0 };

	if (record_policy(record, &before, err) < 0)
		return -EINVAL;
	for (size_t i = 0; i < edit->entries.count; i++)
		if (edit_entry(record, &before, edit, edit->entries.items[i], err) < 0)
			return -EINVAL;
	if (record_policy(record, &edited, err) < 0)
		return -EINVAL;

	AUTO_JSON json_t *json = policy_to_json(&edited);

	return policy_from_json(json, after, err);
}

/* The record goes first: if the run dies, verify finds the box behind it, and apply catches up. */
static int put_in_force(struct remote *remote, struct record *record, const struct policy *policy, json_t *steps,
			struct error *err)
{
	struct converge converge = { .policy = policy, .phase = "prepare", .only = affected_steps, .steps = steps };
	struct error ignored;

	if (record_save(record, err) < 0)
		return -EIO;
	if (converge_run(remote, record, &converge, err) == 0)
		return record_save(record, err);
	record_save(record, &ignored);
	error_append(err, ". The change is recorded but may not be in force: run this again, or apply");
	return -EIO;
}

static bool opens_port(const struct policy *policy, uint16_t port)
{
	struct port_range range;
	struct error ignored;

	for (size_t i = 0; i < policy->egress.ports.count; i++)
		if (port_range_parse(policy->egress.ports.items[i], &range, &ignored) == 0 &&
		    range.protocol == IPPROTO_TCP && range.first <= port && port <= range.last)
			return true;
	return false;
}

static int allow_unless_open(struct remote *remote, struct record *record, const struct edit *edit, struct error *err)
{
	const struct egress_entry entry = parsed(edit->entries.items[0]);
	AUTO_POLICY struct policy before = { 0 };
	AUTO_POLICY struct policy after = { 0 };

	if (record_policy(record, &before, err) < 0)
		return -EINVAL;
	if (before.egress.mode == EGRESS_PORTS && entry.kind != ENTRY_ADDRESS)
		return opens_port(&before, entry.port)
			       ? 0
			       : error_set(err, ERROR_USAGE,
					   "%s is in ports mode, and its policy's egress.ports does not list port %d",
					   record->name, entry.port);
	if (find_cover(&before.egress.allow, &entry) && !find_cover(&before.egress.deny, &entry))
		return 0;
	if (edit_record(record, edit, &after, err) < 0)
		return -EINVAL;

	const char *denial = find_cover(&after.egress.deny, &entry);

	if (denial)
		output_warning("%s stays refused: the deny entry %s covers it", edit->entries.items[0], denial);
	return put_in_force(remote, record, &after, NULL, err);
}

int overlay_allow(struct remote *remote, struct record *record, const char *entry, struct error *err)
{
	struct edit edit = { .list = "allow" };
	const int status = read_entry(entry, &edit, err) < 0 ? -EINVAL : allow_unless_open(remote, record, &edit, err);

	strlist_free(&edit.entries);
	return status;
}

/* A deny entry covers one port, which someone who means the whole host needs to hear. */
static void warn_of_other_ports(const struct policy *policy, struct egress_entry denied)
{
	for (size_t i = 0; i < policy->egress.allow.count; i++) {
		const struct egress_entry allowed = parsed(policy->egress.allow.items[i]);

		denied.port = allowed.port;
		denied.tls = allowed.tls;
		if (egress_entry_covers(&denied, &allowed) && !find_cover(&policy->egress.deny, &allowed))
			output_warning("%s is another port, and stays allowed", policy->egress.allow.items[i]);
	}
}

static void warn(const struct policy *policy, const struct edit *edit, const char *text)
{
	const struct egress_entry entry = parsed(text);
	const char *denial = find_cover(&policy->egress.deny, &entry);
	const char *allowance = find_cover(&policy->egress.allow, &entry);
	const bool opening = is_allow(edit) != edit->remove;

	if (opening && denial)
		output_warning("%s stays refused: the deny entry %s covers it", text, denial);
	else if (opening && is_allow(edit) && entry.kind == ENTRY_ANY)
		output_warning(
			"the agent can now send data to any public host. `log --format policy` lists what it used");
	else if (!opening && !denial && allowance)
		output_warning("%s stays allowed: the entry %s covers it", text, allowance);
	else if (!opening && !edit->remove && entry.kind == ENTRY_ANY)
		output_warning(
			"deny wins, so listed names are refused too. To end a run under * instead, use deny --remove");
	else if (!opening && !edit->remove)
		warn_of_other_ports(policy, entry);
}

static void report(const struct command *command, const struct record *record, const struct policy *policy,
		   const struct edit *edit, json_t *steps)
{
	for (size_t i = 0; i < edit->entries.count; i++) {
		const char *entry = edit->entries.items[i];

		if (command_format_is(command, "text"))
			output_line("%s: %s is %s the %s list", record->name, entry, edit->remove ? "off" : "on",
				    edit->list);
		warn(policy, edit, entry);
	}
	if (command_format_is(command, "json"))
		output_report(true, json_pack("{s:s, s:o, s:O, s:O}", "name", record->name, "entries",
					      json_from_strlist(&edit->entries), "overlay",
					      json_object_get(record->json, "overlay"), "steps", steps));
}

static int run_edit(const struct command *command, struct edit *edit, struct error *err)
{
	AUTO_RECORD struct record record = { 0 };
	AUTO_POLICY struct policy policy = { 0 };
	AUTO_REMOTE struct remote *remote = NULL;
	AUTO_JSON json_t *steps = json_array();

	for (size_t i = 1; i < command->arguments.count; i++)
		if (read_entry(command->arguments.items[i], edit, err) < 0)
			return -EINVAL;
	if (record_open(command->arguments.items[0], &record, err) < 0 || record_lock(&record, err) < 0 ||
	    edit_record(&record, edit, &policy, err) < 0 || remote_open(command, &record, &remote, err) < 0 ||
	    put_in_force(remote, &record, &policy, steps, err) < 0)
		return -EIO;
	report(command, &record, &policy, edit, steps);
	return EXIT_OK;
}

int overlay_command(const struct command *command, const char *list, struct error *err)
{
	struct edit edit = { .list = list, .remove = command_flag(command, "--remove") };
	const int status = run_edit(command, &edit, err);

	strlist_free(&edit.entries);
	return status;
}
