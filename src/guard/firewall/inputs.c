#include "guard/firewall/inputs.h"

#include <stdio.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/policy/entry.h"
#include "guard/system/sockets.h"

enum { RESOLVERS_MAX = 16 };

static void egress_free(struct egress_inputs *egress)
{
	free(egress->ports.items);
	free(egress->allow.items);
	free(egress->deny.items);
	free(egress->metadata.items);
	*egress = (struct egress_inputs){ 0 };
}

void firewall_inputs_free(struct firewall_inputs *inputs)
{
	egress_free(&inputs->egress);
	free(inputs->inbound.items);
	free(inputs->resolvers.items);
	*inputs = (struct firewall_inputs){ 0 };
}

/* Names are the gate's business. Leaving them out also keeps the rules as they are when a name is allowed. */
static json_t *address_entries(const struct strlist *entries)
{
	AUTO_STRLIST struct strlist addresses = { 0 };
	struct egress_entry entry;
	struct error ignored;

	for (size_t i = 0; i < entries->count; i++)
		if (egress_entry_parse(entries->items[i], &entry, &ignored) == 0 && entry.kind == ENTRY_ADDRESS)
			strlist_add(&addresses, entries->items[i]);
	strlist_sort(&addresses);
	return json_from_strlist(&addresses);
}

static json_t *gate_ports(const struct strlist *allow)
{
	AUTO_STRLIST struct strlist ports = { 0 };
	struct egress_entry entry;
	struct error ignored;

	strlist_addf(&ports, "%d", HTTPS_PORT);
	for (size_t i = 0; i < allow->count; i++)
		if (egress_entry_parse(allow->items[i], &entry, &ignored) == 0)
			strlist_addf(&ports, "%u", entry.port);
	strlist_sort(&ports);
	return json_from_strlist(&ports);
}

json_t *inputs_egress_json(const struct policy *policy, uid_t uid, bool broker)
{
	const bool names = policy->egress.mode == EGRESS_NAMES;

	return json_pack("{s:i, s:s, s:I, s:s, s:b, s:o, s:o, s:o, s:o}", "format", JSON_FORMAT, "user",
			 policy->agent.user, "uid", (json_int_t)uid, "mode", names ? "names" : "ports", "broker",
			 broker, "ports",
			 names ? gate_ports(&policy->egress.allow) : json_from_strlist(&policy->egress.ports), "allow",
			 address_entries(&policy->egress.allow), "deny", address_entries(&policy->egress.deny),
			 "metadata", json_from_strlist(&policy->verify.metadata));
}

json_t *inputs_inbound_json(const struct policy *policy, const struct strlist *ssh_ports)
{
	return json_pack("{s:i, s:o, s:o}", "format", JSON_FORMAT, "ssh", json_from_strlist(ssh_ports), "allow",
			 json_from_strlist(&policy->inbound.allow));
}

static int read_texts(const json_t *json, const char *key, struct strlist *texts, struct error *err)
{
	const json_t *array = json_object_get(json, key);

	json_to_strlist(array, texts);
	if (!json_is_array(array) || texts->count != json_array_size(array))
		return error_set(err, ERROR_SYSTEM, "\"%s\" is not a list of strings", key);
	return 0;
}

static int read_ports(const json_t *json, const char *key, struct port_list *ports, struct error *err)
{
	AUTO_STRLIST struct strlist texts = { 0 };

	if (read_texts(json, key, &texts, err) < 0)
		return -EINVAL;
	ports->items = xreallocarray(ports->items, ports->count + texts.count + 1, sizeof(*ports->items));
	for (size_t i = 0; i < texts.count; i++)
		if (port_range_parse(texts.items[i], &ports->items[ports->count++], err) < 0)
			return -EINVAL;
	return 0;
}

static int parse_address(const char *text, struct destination *destination, struct error *err)
{
	return prefix_parse(text, &destination->addresses, err);
}

static int parse_entry(const char *text, struct destination *destination, struct error *err)
{
	struct egress_entry entry;

	if (egress_entry_parse(text, &entry, err) < 0)
		return -EINVAL;
	if (entry.kind != ENTRY_ADDRESS)
		return error_set(err, ERROR_SYSTEM, "%s is not an address", text);
	*destination = (struct destination){ entry.address, entry.port };
	return 0;
}

static int read_destinations(const json_t *json, const char *key,
			     int (*parse)(const char *, struct destination *, struct error *),
			     struct destination_list *list, struct error *err)
{
	AUTO_STRLIST struct strlist texts = { 0 };

	if (read_texts(json, key, &texts, err) < 0)
		return -EINVAL;
	list->items = xcalloc(texts.count + 1, sizeof(*list->items));
	for (; list->count < texts.count; list->count++)
		if (parse(texts.items[list->count], &list->items[list->count], err) < 0)
			return -EINVAL;
	return 0;
}

static int read_egress(const json_t *json, struct egress_inputs *egress, struct error *err)
{
	const char *user = json_get_string(json, "user");
	const char *mode = json_get_string(json, "mode");
	const json_int_t uid = json_get_integer(json, "uid");

	if (!policy_user_name_valid(user) || uid <= 0 || uid >= UINT32_MAX)
		return error_set(err, ERROR_SYSTEM, "no agent is named");
	if (!text_equal(mode, "names") && !text_equal(mode, "ports"))
		return error_set(err, ERROR_SYSTEM, "the mode is neither names nor ports");
	snprintf(egress->user, sizeof(egress->user), "%s", user);
	egress->uid = (uid_t)uid;
	egress->mode = text_equal(mode, "names") ? EGRESS_NAMES : EGRESS_PORTS;
	egress->broker = json_get_bool(json, "broker");
	if (read_ports(json, "ports", &egress->ports, err) < 0 ||
	    read_destinations(json, "allow", parse_entry, &egress->allow, err) < 0 ||
	    read_destinations(json, "deny", parse_entry, &egress->deny, err) < 0)
		return -EINVAL;
	return read_destinations(json, "metadata", parse_address, &egress->metadata, err);
}

int inputs_set_egress(struct firewall_inputs *inputs, const json_t *json, struct error *err)
{
	struct egress_inputs egress = { 0 };

	if (read_egress(json, &egress, err) < 0) {
		egress_free(&egress);
		return -EINVAL;
	}
	egress_free(&inputs->egress);
	inputs->egress = egress;
	return 0;
}

int inputs_set_inbound(struct firewall_inputs *inputs, const json_t *json, struct error *err)
{
	struct port_list ports = { 0 };
	int status = read_ports(json, "ssh", &ports, err);

	if (status == 0 && ports.count == 0)
		status = error_set(err, ERROR_SYSTEM, "no port is left open for SSH");
	if (status < 0 || read_ports(json, "allow", &ports, err) < 0) {
		free(ports.items);
		return -EINVAL;
	}
	free(inputs->inbound.items);
	inputs->inbound = ports;
	return 0;
}

void inputs_set_resolvers(struct firewall_inputs *inputs, const char *resolv_conf)
{
	struct destination_list *resolvers = &inputs->resolvers;
	AUTO_STRLIST struct strlist lines = { 0 };
	struct error ignored;

	free(resolvers->items);
	*resolvers = (struct destination_list){ .items = xcalloc(RESOLVERS_MAX, sizeof(*resolvers->items)) };
	strlist_split(&lines, resolv_conf, "\n");
	for (size_t i = 0; i < lines.count && resolvers->count < RESOLVERS_MAX; i++) {
		AUTO_STRLIST struct strlist words = { 0 };

		/* A link-local address is followed by %INTERFACE. */
		strlist_split(&words, lines.items[i], " \t\r%");
		if (words.count >= 2 && text_equal(words.items[0], "nameserver") && !strchr(words.items[1], '/') &&
		    parse_address(words.items[1], &resolvers->items[resolvers->count], &ignored) == 0)
			resolvers->count++;
	}
	if (resolvers->count == 0)
		parse_address("127.0.0.1", &resolvers->items[resolvers->count++], &ignored);
}

void inputs_observe(struct firewall_inputs *inputs)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct error ignored;

	file_read_optional(RESOLV_CONF_PATH, &text, &ignored);
	inputs_set_resolvers(inputs, buffer_text(&text));
	inputs->cut_off = file_exists(QUARANTINE_PATH);
}

static int read_saved(const char *path, int (*set)(struct firewall_inputs *, const json_t *, struct error *),
		      struct firewall_inputs *inputs, struct error *err)
{
	AUTO_JSON json_t *json = NULL;

	if (json_read_file(path, FILE_CONFIG_MAX, &json, err) < 0)
		return -EIO;
	return set(inputs, json, err) < 0 ? error_wrap(err, "%s", path) : 0;
}

/* Without the saved rules, the stored policy can still say whom to cut off. */
static void identify_agent(struct egress_inputs *egress)
{
	AUTO_JSON json_t *stored = NULL;
	struct account agent;
	struct error ignored;

	if (json_read_file(POLICY_PATH, FILE_CONFIG_MAX, &stored, &ignored) < 0)
		return;

	const char *user = json_get_string(json_object_get(json_object_get(stored, "policy"), "agent"), "user");

	if (policy_user_name_valid(user) && account_find(user, &agent, &ignored) == 0 && agent.uid != 0) {
		memcpy(egress->user, agent.name, sizeof(egress->user));
		egress->uid = agent.uid;
	}
}

/* Processes may be left under the saved uid, so a quarantine names both. */
static uid_t find_new_uid(const struct egress_inputs *egress)
{
	struct account agent;
	struct error ignored;

	if (!*egress->user || account_find(egress->user, &agent, &ignored) < 0)
		return 0;
	return agent.uid != egress->uid && account_is_person(&agent) ? agent.uid : 0;
}

int inputs_read(struct firewall_inputs *inputs, struct error *err)
{
	bool damaged = file_exists(FIREWALL_INBOUND_PATH) &&
		       read_saved(FIREWALL_INBOUND_PATH, inputs_set_inbound, inputs, err) < 0;

	if (read_saved(FIREWALL_EGRESS_PATH, inputs_set_egress, inputs, err) < 0) {
		damaged = true;
		identify_agent(&inputs->egress);
	}
	inputs_observe(inputs);
	if (inputs->cut_off)
		inputs->new_uid = find_new_uid(&inputs->egress);
	if (!damaged)
		return 0;
	inputs->cut_off = true;
	err->code = ERROR_SYSTEM;
	return error_wrap(err, "the saved rules are damaged, so the agent is shut out until the next apply");
}

void inputs_foreign_udp_ports(uid_t uid, struct port_set *ports)
{
	AUTO_SOCKETS struct sockets all = { 0 };
	struct error ignored;

	memset(ports, 0, sizeof(*ports));
	sockets_listening(IPPROTO_UDP, &all, &ignored);
	for (size_t i = 0; i < all.count; i++)
		if (all.items[i].uid != uid)
			port_set_add(ports, all.items[i].port);
}

bool inputs_has_port(const struct port_list *ports, uint8_t protocol, uint16_t port)
{
	for (size_t i = 0; i < ports->count; i++)
		if (ports->items[i].protocol == protocol && ports->items[i].first <= port &&
		    port <= ports->items[i].last)
			return true;
	return false;
}

bool inputs_has_destination(const struct destination_list *list, const struct prefix *address, uint16_t port)
{
	for (size_t i = 0; i < list->count; i++)
		if ((list->items[i].port == 0 || list->items[i].port == port) &&
		    prefix_contains(&list->items[i].addresses, address))
			return true;
	return false;
}

bool inputs_allow_resolvers(const struct egress_inputs *egress)
{
	return egress->mode == EGRESS_PORTS && egress->ports.count > 0;
}
