/* The request "renew": what snapshot and rebuild need done on the box. {"do":TASK} says which. */
#include <string.h>

#include "common/base/text.h"
#include "guard/names.h"
#include "guard/renew/identity.h"
#include "guard/requests.h"
#include "guard/system/authorized_keys.h"

/* Written before a rebuild, so that a disk which still has it is known not to have been replaced. */
#define CONDEMNED_PATH STATE_DIRECTORY "/condemned"

static int flush(UNUSED struct request *request, UNUSED struct error *err)
{
	sync();
	return 0;
}

static int condemn(struct request *request, struct error *err)
{
	const char *token = json_get_string(request->arguments, "token");

	return file_replace(CONDEMNED_PATH, token, strlen(token), FILE_MODE(0600), err);
}

static int read_condemned(struct request *request, struct error *err)
{
	AUTO_BUFFER struct buffer token = { 0 };

	if (file_read_optional(CONDEMNED_PATH, &token, err) < 0)
		return -EIO;
	return json_object_set_new(request->result, "token", json_text(buffer_text(&token)));
}

static int keep_only(const char *user, const char *wanted, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_BUFFER struct buffer kept = { 0 };
	struct account account;

	if (account_find(user, &account, err) < 0)
		return -EIO;

	AUTO_FREE char *path = authorized_keys_path(&account);

	if (file_read_optional(path, &text, err) < 0)
		return -EIO;
	if (text.length == 0)
		return 0;
	for (char *rest = text.data; rest && *rest;) {
		const char *line = strsep(&rest, "\n");

		if (authorized_keys_has(wanted, line))
			buffer_printf(&kept, "%s\n", line);
	}
	return file_replace(path, buffer_text(&kept), kept.length,
			    (struct file_access){ 0600, account.uid, account.gid }, err);
}

/*
 * Leaves the admin and root no key but these. Apply spares keys that it did not add, and root's would count
 * again if SSH were reopened from the console.
 */
static int keep_keys(struct request *request, struct error *err)
{
	AUTO_STRLIST struct strlist keys = { 0 };

	json_to_strlist(json_object_get(request->arguments, "keys"), &keys);
	if (keys.count == 0)
		return error_set(err, ERROR_PROTOCOL, "the admin would have no key");

	AUTO_FREE char *wanted = authorized_keys_text(&keys);

	if (keep_only(json_get_string(request->arguments, "admin"), wanted, err) < 0)
		return -EIO;
	return keep_only("root", wanted, err);
}

static const struct {
	const char *name;
	request_handler *run;
} tasks[] = {
	{ "flush", flush },
	{ "condemn", condemn },
	{ "condemned", read_condemned },
	{ "prepare", identity_prepare },
	{ "install", identity_install },
	{ "keep-keys", keep_keys },
};

int request_renew(struct request *request, struct error *err)
{
	const char *name = json_get_string(request->arguments, "do");

	for (size_t i = 0; i < ARRAY_SIZE(tasks); i++)
		if (text_equal(name, tasks[i].name))
			return tasks[i].run(request, err);
	return error_set(err, ERROR_PROTOCOL, "renew has no task \"%s\"", name);
}
