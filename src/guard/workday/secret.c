/*
 * The "secret" request keeps the vault; the steps then put it in force. {"user","action","name"}, where action is
 * "broker" with {"host","header","prefix","value"}, "plain" with {"value"}, or "remove". It gives the "path" of a
 * plain secret, the "url" of a brokered one, and whether an earlier one "existed".
 */
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/policy/entry.h"
#include "common/policy/secret_form.h"
#include "guard/requests.h"
#include "guard/workday/agent_call.h"
#include "guard/workday/vault.h"

static int store_brokered(struct request *request, const char *path, struct error *err)
{
	const json_t *given = request->arguments;
	struct egress_entry upstream;

	if (egress_entry_parse(json_get_string(given, "host"), &upstream, err) < 0 || upstream.kind != ENTRY_NAME ||
	    !secret_name_valid(json_get_string(given, "header")))
		return error_set(err, ERROR_USAGE, "a brokered secret needs one host and a header");

	AUTO_JSON json_t *secret =
		json_pack("{s:i, s:s, s:i, s:s, s:s, s:s}", "format", JSON_FORMAT, "host", upstream.name, "port",
			  upstream.port, "header", json_get_string(given, "header"), "prefix",
			  json_get_string(given, "prefix"), "value", json_get_string(given, "value"));
	AUTO_FREE char *url = vault_base_url(json_get_string(given, "name"));

	json_object_set_new(request->result, "url", json_string(url));
	return file_make_directories(VAULT_BROKERED, 0700, err) < 0 ? -EIO : json_write_file(path, secret, 0600, err);
}

static int store_plain(struct request *request, const char *path, struct error *err)
{
	const char *value = json_get_string(request->arguments, "value");
	struct account agent;

	if (agent_of_request(request, &agent, err) < 0 || file_make_directories(VAULT_PLAIN, 0755, err) < 0)
		return -EIO;
	json_object_set_new(request->result, "path", json_string(path));
	return file_replace(path, value, strlen(value), (struct file_access){ 0600, agent.uid, agent.gid }, err);
}

int request_secret(struct request *request, struct error *err)
{
	const char *name = json_get_string(request->arguments, "name");
	const char *action = json_get_string(request->arguments, "action");
	AUTO_FREE char *brokered = xasprintf(VAULT_BROKERED "/%s.json", name);
	AUTO_FREE char *plain = xasprintf(VAULT_PLAIN "/%s", name);

	if (!secret_name_valid(name))
		return error_set(err, ERROR_USAGE, "\"%s\" cannot be the name of a secret", name);
	if (request_lock_box(request, err) < 0 || file_make_directories(STATE_DIRECTORY, 0755, err) < 0)
		return -EIO;
	json_object_set_new(request->result, "existed", json_boolean(file_exists(brokered) || file_exists(plain)));
	if (text_equal(action, "remove"))
		return file_remove_tree(plain, err) < 0 ? -EIO : file_remove_tree(brokered, err);
	if (agent_check_not_quarantined("add a secret", err) < 0)
		return -EPERM;
	if (text_equal(action, "plain"))
		return store_plain(request, plain, err) < 0 ? -EIO : file_remove_tree(brokered, err);
	return store_brokered(request, brokered, err) < 0 ? -EIO : file_remove_tree(plain, err);
}
