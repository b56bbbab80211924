/* What a new policy permits that the old one did not. When in doubt, a change is reported. */
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/policy/entry.h"
#include "common/policy/keys.h"
#include "common/policy/public_key.h"
#include "setup/policy/policy_file.h"

struct comparison {
	const struct policy *before;
	const struct policy_key *key;
	struct strlist *lines;
};

/* An allowed network does not open the private or metadata addresses in it, as an entry of their own would. */
static bool entry_covers(const struct policy_key *key, const struct egress_entry *outer,
			 const struct egress_entry *inner)
{
	return (inner->kind != ENTRY_ADDRESS || text_equal(key->name, "deny")) && egress_entry_covers(outer, inner);
}

static bool covers(const struct policy_key *key, const char *outer, const char *inner)
{
	struct egress_entry entries[2];
	struct port_range ranges[2];
	struct error unused;

	if (key->read == value_entry)
		return egress_entry_parse(outer, &entries[0], &unused) == 0 &&
		       egress_entry_parse(inner, &entries[1], &unused) == 0 &&
		       entry_covers(key, &entries[0], &entries[1]);
	return key->read == value_ports && port_range_parse(outer, &ranges[0], &unused) == 0 &&
	       port_range_parse(inner, &ranges[1], &unused) == 0 && ranges[0].protocol == ranges[1].protocol &&
	       ranges[0].first <= ranges[1].first && ranges[0].last >= ranges[1].last;
}

static bool any_covers(const struct policy_key *key, const struct strlist *outers, const char *inner)
{
	for (size_t i = 0; i < outers->count; i++)
		if (covers(key, outers->items[i], inner))
			return true;
	return false;
}

/* How an item is compared and shown: a key by its fingerprint, whatever its comment. */
static char *identity(const struct policy_key *key, const json_t *item)
{
	AUTO_PUBLIC_KEY struct public_key parsed = { 0 };
	struct error unused;

	if (key->read == value_public_key && public_key_parse(json_string_value(item), &parsed, &unused) == 0)
		return xstrdup(parsed.fingerprint);
	return xstrdup(json_string_value(item));
}

/* A name in egress.allow opens nothing if ports mode already opened its port. */
static bool opens_nothing(const struct comparison *c, const char *item)
{
	struct egress_entry entry;
	struct error unused;

	if (c->key != policy_key_find("egress", "allow") || egress_entry_parse(item, &entry, &unused) < 0 ||
	    entry.kind == ENTRY_ADDRESS)
		return false;

	AUTO_FREE char *port = xasprintf("%u", entry.port);

	return c->before->egress.mode == EGRESS_PORTS &&
	       any_covers(policy_key_find("egress", "ports"), &c->before->egress.ports, port);
}

/* Only wildcards, networks and ranges are tried one by one, so that long lists of names stay cheap. */
static void report_extra(const struct comparison *c, const json_t *list, const json_t *other, const char *verb)
{
	AUTO_JSON json_t *exact = json_object();
	AUTO_STRLIST struct strlist broad = { 0 };

	for (size_t i = 0; i < json_array_size(other); i++) {
		AUTO_FREE char *item = identity(c->key, json_array_get(other, i));

		json_object_set_new(exact, item, json_true());
		if (strpbrk(item, c->key->read == value_ports ? "-" : "*/"))
			strlist_add(&broad, item);
	}
	for (size_t i = 0; i < json_array_size(list); i++) {
		AUTO_FREE char *item = identity(c->key, json_array_get(list, i));

		if (!json_object_get(exact, item) && !any_covers(c->key, &broad, item) && !opens_nothing(c, item))
			strlist_addf(c->lines, "%s.%s %s %s", c->key->group, c->key->name, verb, item);
	}
}

/* False where the two cannot be compared, such as a share of memory and a size. */
static bool memory_at_most(const char *a, const char *b)
{
	static const char units[] = "KMGT";
	char *unit_a = NULL;
	char *unit_b = NULL;
	double size_a = strtod(a, &unit_a);
	double size_b = strtod(b, &unit_b);

	if (!*unit_a || !*unit_b)
		return !*unit_b;
	if (*unit_a == '%' || *unit_b == '%')
		return *unit_a == *unit_b && size_a <= size_b;
	size_a *= (double)(1ULL << (10 * strcspn(units, unit_a)));
	size_b *= (double)(1ULL << (10 * strcspn(units, unit_b)));
	return size_a <= size_b;
}

static int64_t rank(const struct policy_key *key, const json_t *value)
{
	int64_t place = 0;

	if (key->type == KEY_DURATION)
		duration_parse(json_string_value(value), &place);
	else if (key->type == KEY_CHOICE)
		while (key->choices[place] && !text_equal(key->choices[place], json_string_value(value)))
			place++;
	else
		place = json_is_true(value) ? 1 : json_integer_value(value);
	return place;
}

static bool is_wider(const struct policy_key *key, const json_t *old, const json_t *new)
{
	if (key->read == value_memory)
		return !memory_at_most(json_string_value(new), json_string_value(old));
	if (key->widens == WIDENS_BY_CHANGE || key->type == KEY_TEXT || key->type == KEY_ARGV)
		return true;
	return (rank(key, new) > rank(key, old)) == (key->widens == WIDENS_BY_MORE);
}

static void compare(const struct comparison *c, const json_t *old, const json_t *new)
{
	const struct policy_key *key = c->key;

	if (key->type == KEY_SET) {
		if (key->widens != WIDENS_BY_LESS)
			report_extra(c, new, old, "gains");
		if (key->widens != WIDENS_BY_MORE)
			report_extra(c, old, new, "loses");
	} else if (!json_equal(old, new) && is_wider(key, old, new)) {
		AUTO_FREE char *from = json_dumps(old, JSON_ENCODE_ANY);
		AUTO_FREE char *to = json_dumps(new, JSON_ENCODE_ANY);

		strlist_addf(c->lines, "%s.%s changes from %s to %s", key->group, key->name, from, to);
	}
}

static void drop_names(json_t *entries)
{
	struct egress_entry entry;
	struct error unused;

	for (size_t i = json_array_size(entries); i-- > 0;)
		if (egress_entry_parse(json_string_value(json_array_get(entries, i)), &entry, &unused) == 0 &&
		    entry.kind != ENTRY_ADDRESS)
			json_array_remove(entries, i);
}

/* The key's value, less what the policy's mode ignores. */
static json_t *in_force(const struct policy_key *key, const struct policy *policy)
{
	json_t *value = policy_key_get(key, policy);

	if (key == policy_key_find("egress", "ports") && policy->egress.mode == EGRESS_NAMES)
		json_array_clear(value);
	if (key->read == value_entry && policy->egress.mode == EGRESS_PORTS)
		drop_names(value);
	return value;
}

static bool is_offline(const struct policy *policy)
{
	return policy->egress.mode == EGRESS_PORTS && policy->egress.ports.count == 0;
}

void policy_widenings(const struct policy *before, const struct policy *after, struct strlist *lines)
{
	for (const struct policy_key *key = policy_keys; key->group; key++) {
		const struct comparison c = { before, key, lines };
		AUTO_JSON json_t *old = in_force(key, before);
		AUTO_JSON json_t *new = in_force(key, after);

		if (key->widens != WIDENS_NEVER && !(key == policy_key_find("egress", "mode") && is_offline(after)))
			compare(&c, old, new);
	}
}
