/*
 * The admin: a login with sudo that takes root's place. Keys are added before the proof login; those
 * that have left the policy are removed only in the closing phase, where the undo covers it.
 */
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/names.h"
#include "guard/steps/steps.h"
#include "guard/steps/users.h"
#include "guard/system/authorized_keys.h"

/* Of several rules for one user sudo takes the last, so this sorts late. */
#define SUDOERS_PATH "/etc/sudoers.d/zz-agentbox"
/* The keys that the last committed policy named: only these are ever removed. */
#define GRANTED_KEYS_PATH STATE_DIRECTORY "/admin_keys"

static bool sudo_wants_terminal(void)
{
	struct error ignored;

	return process_call(ARGV("grep", "-rqsE", "^[^#!]*requiretty", "/etc/sudoers", "/etc/sudoers.d"), NULL,
			    &ignored) == 0;
}

static int grant_sudo(struct step_run *run, struct error *err)
{
	const char *admin = run->policy->admin.user;
	/* Only where it is needed: sudo-rs does not know the word. */
	AUTO_FREE char *defaults = sudo_wants_terminal() ? xasprintf("Defaults:%s !requiretty\n", admin) : xstrdup("");

	return step_template(run, SUDOERS_PATH, "sudoers", VARIABLES("admin", admin, "defaults_lines", defaults), 0440,
			     err);
}

static int add_keys(struct step_run *run, const struct account *admin, struct error *err)
{
	AUTO_FREE char *directory = xasprintf("%s/.ssh", admin->home);
	AUTO_FREE char *path = authorized_keys_path(admin);
	AUTO_BUFFER struct buffer text = { 0 };
	const struct strlist *keys = &run->policy->admin.keys;

	if (step_directory(run, directory, (struct file_access){ 0700, admin->uid, admin->gid }, err) < 0 ||
	    file_read_optional(path, &text, err) < 0)
		return -EIO;

	const size_t length = text.length;

	for (size_t i = 0; i < keys->count; i++)
		if (!authorized_keys_has(buffer_text(&text), keys->items[i]))
			buffer_add_line(&text, keys->items[i]);
	if (length == 0)
		return step_file(run, path, buffer_text(&text), (struct file_access){ 0600, admin->uid, admin->gid },
				 err);
	return text.length > length ? step_edit(run, path, buffer_text(&text), err) : 0;
}

static int converge_user(struct step_run *run, struct error *err)
{
	struct account admin;

	if (run->policy->admin.keys.count == 0)
		return error_set(err, ERROR_POLICY, "the admin would have no key");

	const int exists = users_ensure_login(run, run->policy->admin.user, &admin, err);

	if (exists < 0 || (exists && users_admit_keys(run, admin.name, err) < 0) || grant_sudo(run, err) < 0)
		return -EIO;
	return exists ? add_keys(run, &admin, err) : 0;
}

static int remove_retired(struct step_run *run, const char *granted, const char *wanted, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_BUFFER struct buffer kept = { 0 };
	struct account admin;
	bool removed = false;

	if (account_find(run->policy->admin.user, &admin, err) < 0)
		return run->dry ? 0 : -EIO;

	AUTO_FREE char *path = authorized_keys_path(&admin);

	if (file_read_optional(path, &text, err) < 0)
		return -EIO;
	for (char *rest = text.data; rest && *rest;) {
		const char *line = strsep(&rest, "\n");

		if (authorized_keys_has(granted, line) && !authorized_keys_has(wanted, line))
			removed = true;
		else
			buffer_printf(&kept, "%s\n", line);
	}
	return removed ? step_edit(run, path, buffer_text(&kept), err) : 0;
}

static int converge_keys(struct step_run *run, struct error *err)
{
	AUTO_BUFFER struct buffer granted = { 0 };
	AUTO_FREE char *wanted = authorized_keys_text(&run->policy->admin.keys);

	if (file_read_optional(GRANTED_KEYS_PATH, &granted, err) < 0)
		return -EIO;
	if (granted.length > 0 && !text_equal(granted.data, wanted) &&
	    remove_retired(run, granted.data, wanted, err) < 0)
		return -EIO;
	return step_file(run, GRANTED_KEYS_PATH, wanted, ROOT_MODE(0600), err);
}

const struct step step_admin_user = { "admin.user", PHASE_PREPARE, converge_user };
const struct step step_admin_keys = { "admin.keys", PHASE_CLOSE, converge_keys };
