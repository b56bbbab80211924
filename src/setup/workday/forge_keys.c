#include <string.h>

#include "common/base/alloc.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/policy/public_key.h"
#include "setup/output.h"
#include "setup/prompt.h"
#include "setup/ssh/known_hosts.h"
#include "setup/workday/forge.h"

int forge_route(const struct command *command, const struct record *record, const struct egress_entry *host,
		struct route *route, struct error *err)
{
	const char *given = command_option(command, "-F");
	const char *config = given ? given : json_get_string(json_object_get(record->json, "route"), "config");
	AUTO_FREE char *destination = xasprintf("%s:%u", host->name, host->port);
	CLEANUP(command_free) struct command only_config = { 0 };

	if (*config)
		strlist_extend(&only_config.options, ARGV("-F", config));
	return route_resolve(&only_config, NULL, destination, "git", route, err);
}

int forge_known_keys(const struct record *record, const struct egress_entry *host, const struct route *route,
		     struct strlist *keys, struct error *err)
{
	AUTO_FREE char *name = forge_known_as(host);
	AUTO_KNOWN_HOSTS struct known_hosts known = { 0 };

	if (known_hosts_read(route, &known, err) < 0)
		return -EIO;
	json_to_strlist(json_object_get(json_object_get(record->json, "forges"), name), keys);
	if (keys->count == 0)
		strlist_extend(keys, strlist_argv(&known.keys));
	for (size_t i = 0; i < known.revoked.count; i++)
		strlist_remove(keys, known.revoked.items[i]);
	return 0;
}

/* Adds the keys that the host shows, and their fingerprints; only the one wanted, if that is not NULL. */
static int scan(const struct egress_entry *host, const char *wanted, struct strlist *keys, struct strlist *fingerprints,
		struct error *err)
{
	AUTO_FREE char *port = xasprintf("%u", host->port);
	AUTO_BUFFER struct buffer output = { 0 };
	AUTO_STRLIST struct strlist lines = { 0 };
	struct error ignored;

	process_call(ARGV("ssh-keyscan", "-T", "20", "-t", "ed25519,ecdsa,rsa", "-p", port, "--", host->name), &output,
		     &ignored);
	strlist_split(&lines, buffer_text(&output), "\n");
	for (size_t i = 0; i < lines.count; i++) {
		AUTO_PUBLIC_KEY struct public_key key = { 0 };

		if (lines.items[i][0] == '#' ||
		    public_key_parse(lines.items[i] + strcspn(lines.items[i], " "), &key, &ignored) < 0)
			continue;
		strlist_add(fingerprints, key.fingerprint);
		if (!wanted || text_equal(wanted, key.fingerprint))
			strlist_addf(keys, "%s %s", key.type, key.base64);
	}
	if (fingerprints->count == 0)
		return error_set(err, ERROR_CONNECT, "%s gave the laptop no host key on port %s. %s", host->name, port,
				 "Check the address, or put its key in your known_hosts");
	return 0;
}

static int learn(const struct egress_entry *host, const struct route *route, const char *wanted, struct strlist *keys,
		 struct error *err)
{
	AUTO_STRLIST struct strlist fingerprints = { 0 };

	if (scan(host, wanted, keys, &fingerprints, err) < 0)
		return -EIO;

	AUTO_FREE char *shown = strlist_join(&fingerprints, " ");

	if (wanted)
		return keys->count > 0 ? 0
				       : error_set(err, ERROR_HOST_KEY, "%s has the keys %s, not %s", host->name, shown,
						   wanted);
	if (route->unknown_key == UNKNOWN_KEY_ACCEPT) {
		output_warning("pinning the keys that %s shows now: %s", host->name, shown);
		return 0;
	}
	if (route->unknown_key == UNKNOWN_KEY_ASK &&
	    prompt_confirm("%s has the keys %s. Trust them?", host->name, shown))
		return 0;
	return error_set(err, ERROR_HOST_KEY, "%s is not in your known_hosts. Its keys are %s. %s", host->name, shown,
			 "Compare one with what the forge publishes, and give it with --forge-key");
}

int forge_pin(const struct command *command, struct record *record, const struct egress_entry *host,
	      struct strlist *keys, struct error *err)
{
	const char *wanted = command_option(command, "--forge-key");
	AUTO_FREE char *name = forge_known_as(host);
	AUTO_ROUTE struct route route = { 0 };

	if (forge_route(command, record, host, &route, err) < 0 ||
	    (!wanted && forge_known_keys(record, host, &route, keys, err) < 0) ||
	    (keys->count == 0 && learn(host, &route, wanted, keys, err) < 0))
		return -EINVAL;
	json_object_set_new(json_ensure_object(record->json, "forges"), name, json_from_strlist(keys));
	return 0;
}
