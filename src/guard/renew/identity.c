#include "guard/renew/identity.h"

#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/digest.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "guard/names.h"
#include "guard/system/selinux.h"
#include "guard/system/sshd.h"
#include "guard/system/unit.h"

#define STAGE_DIRECTORY RUN_DIRECTORY "/host-keys"
#define MACHINE_ID_PATH "/etc/machine-id"
#define DBUS_ID_PATH "/var/lib/dbus/machine-id"
#define JOURNAL_SERVICE "systemd-journald.service"

static const struct {
	const char *prefix; /* of a public key */
	const char *type;   /* for ssh-keygen */
} key_types[] = { { "ssh-ed25519 ", "ed25519" }, { "ecdsa-", "ecdsa" }, { "ssh-rsa ", "rsa" } };

/* Those that sshd is told to use and that exist, in its order. */
static int list_host_keys(struct strlist *paths, struct error *err)
{
	AUTO_STRLIST struct strlist settings = { 0 };
	AUTO_STRLIST struct strlist named = { 0 };

	if (sshd_settings(NULL, NULL, &settings, err) < 0)
		return -EIO;
	sshd_values(&settings, "hostkey", &named);
	for (size_t i = 0; i < named.count; i++)
		if (file_exists(named.items[i]))
			strlist_add_once(paths, named.items[i]);
	return paths->count > 0 ? 0 : error_set(err, ERROR_STEP, "sshd names no host key that exists");
}

static int read_type(const char *path, const char **type, struct error *err)
{
	AUTO_BUFFER struct buffer public = { 0 };

	if (process_call(ARGV("ssh-keygen", "-y", "-f", path), &public, err) < 0)
		return -EIO;
	for (size_t i = 0; i < ARRAY_SIZE(key_types); i++) {
		if (text_starts(buffer_text(&public), key_types[i].prefix)) {
			*type = key_types[i].type;
			return 0;
		}
	}
	return error_set(err, ERROR_STEP, "the host key %s is of a kind that cannot be renewed; remove it", path);
}

static char *staged_path(size_t index, const char *suffix)
{
	return xasprintf(STAGE_DIRECTORY "/%zu%s", index, suffix);
}

static int stage_key(const char *path, size_t index, json_t *public_keys, struct error *err)
{
	AUTO_FREE char *staged = staged_path(index, "");
	AUTO_FREE char *staged_public = staged_path(index, ".pub");
	AUTO_BUFFER struct buffer public = { 0 };
	const char *type = NULL;

	if (read_type(path, &type, err) < 0 ||
	    process_call(ARGV("ssh-keygen", "-q", "-t", type, "-N", "", "-C", "", "-f", staged), NULL, err) < 0 ||
	    file_read(staged_public, FILE_CONFIG_MAX, &public, err) < 0)
		return -EIO;
	return json_array_append_new(public_keys, json_text(text_trim(public.data)));
}

int identity_prepare(struct request *request, struct error *err)
{
	AUTO_STRLIST struct strlist paths = { 0 };

	/* The guard of a run that was killed may still be at work, and its keys must not take the place of these. */
	if (request_lock_box(request, err) < 0 || list_host_keys(&paths, err) < 0 ||
	    file_remove_tree(STAGE_DIRECTORY, err) < 0 || file_make_directories(STAGE_DIRECTORY, 0700, err) < 0)
		return -EIO;
	for (size_t i = 0; i < paths.count; i++) {
		request_progress(request, "making a new %s", paths.items[i]);
		if (stage_key(paths.items[i], i, json_ensure_array(request->result, "host_keys"), err) < 0)
			return -EIO;
	}
	return 0;
}

/* The file that is replaced keeps its owner, mode and SELinux label. */
static int overwrite(const char *path, const char *text, mode_t otherwise, struct error *err)
{
	struct file_access access = { otherwise, 0, 0 };
	struct stat old;

	if (stat(path, &old) == 0)
		access = (struct file_access){ old.st_mode & ACCESSPERMS, old.st_uid, old.st_gid };
	return file_replace(path, text, strlen(text), access, err) < 0 ? -EIO : selinux_restore(path, err);
}

static int install_half(const char *path, size_t index, const char *suffix, mode_t mode, struct error *err)
{
	AUTO_FREE char *from = staged_path(index, suffix);
	AUTO_FREE char *to = xasprintf("%s%s", path, suffix);
	AUTO_BUFFER struct buffer key = { 0 };

	return file_read(from, FILE_CONFIG_MAX, &key, err) < 0 ? -EIO : overwrite(to, buffer_text(&key), mode, err);
}

static int renew_machine_id(struct error *err)
{
	char id[TOKEN_HEX_SIZE];
	struct stat dbus;

	if (digest_random_token(id, err) < 0)
		return -EIO;

	AUTO_FREE char *line = xasprintf("%s\n", id);

	if (overwrite(MACHINE_ID_PATH, line, 0444, err) < 0)
		return -EIO;
	return lstat(DBUS_ID_PATH, &dbus) == 0 && S_ISREG(dbus.st_mode) ? overwrite(DBUS_ID_PATH, line, 0444, err) : 0;
}

static int install(struct error *err)
{
	AUTO_STRLIST struct strlist paths = { 0 };
	const struct distro *distro = NULL;

	if (distro_detect(&distro, NULL, err) < 0 || sshd_check_reloadable(distro, err) < 0 ||
	    list_host_keys(&paths, err) < 0 || renew_machine_id(err) < 0)
		return -EIO;
	for (size_t i = 0; i < paths.count; i++)
		if (install_half(paths.items[i], i, "", 0600, err) < 0 ||
		    install_half(paths.items[i], i, ".pub", 0644, err) < 0)
			return -EIO;
	if (file_remove_tree(STAGE_DIRECTORY, err) < 0 || sshd_restart(distro, true, err) < 0)
		return -EIO;
	/* The journal is filed under the machine id, and journalctl looks only under the present one. */
	unit_forget_starts(JOURNAL_SERVICE);
	return process_call(ARGV("systemctl", "try-restart", JOURNAL_SERVICE), NULL, err);
}

int identity_install(struct request *request, struct error *err)
{
	const int status = request_lock_box(request, err) < 0 ? -EBUSY : install(err);

	request_unlock_box();
	return status;
}
