/*
 * The "inspect" request, which changes nothing. It refuses a box that is not supported, and tells
 * {"system"}; with "user", that user's "keys"; with "host_keys" or "npm_registry", those.
 */
#include <string.h>
#include <sys/utsname.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/firewall/firewall.h"
#include "guard/requests.h"
#include "guard/system/authorized_keys.h"
#include "guard/system/sockets.h"
#include "guard/system/sshd.h"

/* The first with nftables tables that a process can own. */
#define OLDEST_KERNEL "5.12"

enum { NOBODY = 65534 };

static int check_supported(json_t *result, struct error *err)
{
	AUTO_SOCKETS struct sockets sockets = { 0 };
	const struct distro *distro = NULL;
	char title[DISTRO_TITLE_SIZE];
	struct utsname kernel;

	if (distro_detect(&distro, title, err) < 0)
		return -EINVAL;
	if (uname(&kernel) < 0)
		return error_errno(err, "cannot ask the kernel's version");
	if (strverscmp(kernel.release, OLDEST_KERNEL) < 0)
		return error_set(err, ERROR_UNSUPPORTED, "Linux %s is too old: a box needs " OLDEST_KERNEL " or later",
				 kernel.release);
	if (!file_exists("/run/systemd/system"))
		return error_set(err, ERROR_UNSUPPORTED, "systemd is not running, and a box needs it");
	if (!process_on_path("sshd") || !file_exists(SSHD_CONFIG_PATH))
		return error_set(err, ERROR_UNSUPPORTED, "the SSH server is not OpenSSH, and a box needs that");
	json_object_set_new(result, "system", json_text(title));
	return sockets_listening(IPPROTO_TCP, &sockets, err) < 0 ? -EIO : firewall_check_kernel(err);
}

static int add_lines(const char *path, json_t *array, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_STRLIST struct strlist lines = { 0 };

	if (file_read_optional(path, &text, err) < 0)
		return -EIO;
	strlist_split(&lines, buffer_text(&text), "\r\n");

	AUTO_JSON json_t *more = json_from_strlist(&lines);

	return json_array_extend(array, more);
}

static int add_user_keys(const char *user, json_t *result, struct error *err)
{
	struct account account;

	if (account_find(user, &account, err) < 0)
		return -EIO;

	AUTO_FREE char *path = authorized_keys_path(&account);

	return add_lines(path, json_ensure_array(result, "keys"), err);
}

static int add_host_keys(json_t *result, struct error *err)
{
	AUTO_STRLIST struct strlist settings = { 0 };
	AUTO_STRLIST struct strlist paths = { 0 };

	if (sshd_settings(NULL, NULL, &settings, err) < 0)
		return -EIO;
	sshd_values(&settings, "hostkey", &paths);
	for (size_t i = 0; i < paths.count; i++) {
		AUTO_FREE char *path = xasprintf("%s.pub", paths.items[i]);

		if (file_exists(paths.items[i]) && add_lines(path, json_ensure_array(result, "host_keys"), err) < 0)
			return -EIO;
	}
	return 0;
}

/* As a user with no home, so that only the box's own configuration speaks, and nobody's token. */
static void add_npm_registry(json_t *result)
{
	const struct account nobody = { .name = "nobody", .uid = NOBODY, .gid = NOBODY, .home = "/nonexistent" };
	const struct process npm = { .argv = ARGV("npm", "config", "get", "registry") };
	AUTO_BUFFER struct buffer output = { 0 };
	struct error ignored;

	if (account_check(&nobody, &npm, &output, &ignored) == 0 && output.data)
		json_object_set_new(result, "npm_registry", json_text(text_trim(output.data)));
}

int request_inspect(struct request *request, struct error *err)
{
	const char *user = json_get_string(request->arguments, "user");

	if (check_supported(request->result, err) < 0 || (*user && add_user_keys(user, request->result, err) < 0))
		return -EINVAL;
	if (json_get_bool(request->arguments, "npm_registry"))
		add_npm_registry(request->result);
	return json_get_bool(request->arguments, "host_keys") ? add_host_keys(request->result, err) : 0;
}
