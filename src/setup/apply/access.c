#include "setup/apply/access.h"

#include <string.h>
#include <sys/wait.h>

#include "common/base/alloc.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/policy/public_key.h"
#include "setup/output.h"
#include "setup/prompt.h"
#include "setup/ssh/destination.h"

void access_free(struct access *access)
{
	remote_closep(&access->remote);
	route_free(&access->route);
	free(TAKE(access->pin));
}

static void recorded_admin_keys(const struct record *record, struct strlist *keys)
{
	json_to_strlist(json_object_get(json_object_get(json_object_get(record->json, "policy"), "admin"), "keys"),
			keys);
}

static int log_in(const struct apply_job *job, const char *admin, struct access *access, struct error *err)
{
	AUTO_SESSION struct session session = { 0 };
	AUTO_STRLIST struct strlist keys = { 0 };
	struct trust trust;

	route_free(&access->route);
	recorded_admin_keys(job->record, &keys);
	if (trust_for(job->command, job->record, &trust, err) < 0 ||
	    route_resolve(job->command, job->record, job->destination, admin, &access->route, err) < 0)
		return -EINVAL;
	trust.read_only = job->dry;
	output_progress("%s: logging in as %s", job->record->name, access->route.user);
	if (session_reach(&access->route, &trust, &session, err) < 0)
		return -EIO;

	const int status = session_login(&session, &access->route,
					 &(struct login){ .preferred = &keys, .ask_password = !admin }, err);

	if (status < 0)
		return status;
	access->as_admin = admin && session.login_key;
	return remote_start(&session, job->record->name, &access->remote, err);
}

/* The dialogue for an expired password needs a terminal on the box, so the owner's own ssh holds it. */
static bool change_password(const struct route *route)
{
	AUTO_STRLIST struct strlist argv = { 0 };

	if (!prompt_confirm("The password of %s must be changed first. Log in with ssh to do that now?", route->user))
		return false;
	strlist_extend(&argv, ARGV("ssh", "-t", "-oForwardAgent=no", "-oControlPath=none", "-l", route->user));
	route_given_options(route, &argv);
	strlist_extend(&argv, ARGV("--", route->destination, "true"));

	const pid_t pid = fork();

	if (pid == 0) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		execvp("ssh", argv.items);
		_exit(127);
	}
	return pid > 0 && waitpid(pid, NULL, 0) == pid;
}

static bool names_other_user(const char *destination, const char *admin)
{
	AUTO_DESTINATION struct destination parsed = { 0 };
	struct error ignored;

	return destination && destination_parse(destination, &parsed, &ignored) == 0 && parsed.user &&
	       !text_equal(parsed.user, admin);
}

int access_open(const struct apply_job *job, struct access *access, struct error *err)
{
	const char *admin = json_get_string(job->record->json, "admin");
	int status = *admin ? log_in(job, admin, access, err) : -EACCES;

	/* A server that was reinstalled or restored has no admin yet. */
	if (status != -EACCES || (*admin && !names_other_user(job->destination, admin)))
		return status;
	status = log_in(job, NULL, access, err);
	if (status == -ESTALE && !job->dry && change_password(&access->route))
		status = log_in(job, NULL, access, err);
	if (status == -EACCES && !*admin && text_equal(access->route.user, "root"))
		error_append(err, "If this box was set up before, root is closed: log in as its admin, usually ops");
	return status;
}

/*
 * The login user's keys. One with options was given less than a shell, and would get root here; so it
 * is copied, without them, only if it is the key that has just logged in.
 */
static void inherit_keys(const json_t *lines, const char *login_key, struct strlist *keys)
{
	bool has_login_key = false;

	for (size_t i = 0; i < json_array_size(lines); i++) {
		AUTO_PUBLIC_KEY struct public_key key = { 0 };
		const char *line = json_string_value(json_array_get(lines, i));
		struct error ignored;

		if (!line || public_key_parse(line, &key, &ignored) < 0)
			continue;

		AUTO_FREE char *bare = xasprintf("%s %s", key.type, key.base64);
		AUTO_FREE char *text = public_key_format(&key);

		has_login_key |= text_equal(bare, login_key);
		if (!*key.options || text_equal(bare, login_key))
			strlist_add_once(keys, text);
		else
			output_warning("the key %s has restrictions, and is not made one of the admin's",
				       key.fingerprint);
	}
	if (!has_login_key)
		strlist_add(keys, login_key);
}

static int choose_keys(const struct apply_job *job, const struct access *access, const json_t *facts,
		       struct policy *policy, struct error *err)
{
	const char *login_key = remote_session(access->remote)->login_key;

	if (policy->admin.keys.count == 0 && access->as_admin)
		recorded_admin_keys(job->record, &policy->admin.keys);
	if (policy->admin.keys.count == 0 && !login_key)
		return error_set(err, ERROR_POLICY,
				 "you logged in with a password or a certificate, and only keys will work afterwards. "
				 "List your public key in admin.keys of a policy, or run ssh-copy-id first");
	if (policy->admin.keys.count == 0)
		inherit_keys(json_object_get(facts, "keys"), login_key, &policy->admin.keys);
	if (policy->agent.keys.count == 0)
		strlist_extend(&policy->agent.keys, login_key ? ARGV(login_key) : strlist_argv(&policy->admin.keys));
	return 0;
}

static int choose_admin(const struct access *access, struct policy *policy, struct error *err)
{
	const char *user = access->route.user;

	if (text_equal(user, "root"))
		return 0;
	if (text_equal(user, policy->agent.user))
		return error_set(err, ERROR_POLICY,
				 "%s has sudo, and so cannot be the agent. Choose another agent.user", user);
	if (!policy_user_name_valid(user))
		return error_set(err, ERROR_POLICY, "\"%s\" is not a name that the admin can have. Log in as root",
				 user);
	free(policy->admin.user);
	policy->admin.user = xstrdup(user);
	return policy_check(policy, err);
}

static bool outlasts_hardening(const char *host_key)
{
	return text_starts(host_key, "ssh-ed25519 ") || text_starts(host_key, "ssh-rsa ");
}

/* The box has proved itself with one key, so its word on the others is good. */
static int choose_pin(struct access *access, const json_t *facts, struct error *err)
{
	const char *shown = remote_session(access->remote)->host_key;
	const json_t *others = json_object_get(facts, "host_keys");

	if (outlasts_hardening(shown))
		access->pin = xstrdup(shown);
	for (size_t i = 0; i < json_array_size(others); i++) {
		AUTO_PUBLIC_KEY struct public_key key = { 0 };
		const char *line = json_string_value(json_array_get(others, i));

		if (!line || !outlasts_hardening(line) || public_key_parse(line, &key, err) < 0 ||
		    (access->pin && text_starts(access->pin, "ssh-ed25519 ")))
			continue;
		free(access->pin);
		access->pin = xasprintf("%s %s", key.type, key.base64);
	}
	if (access->pin)
		return 0;
	return error_set(err, ERROR_UNSUPPORTED,
			 "sshd has no Ed25519 or RSA host key. Run ssh-keygen -A on the box and restart sshd");
}

int access_inspect(const struct apply_job *job, struct access *access, struct policy *policy, struct error *err)
{
	AUTO_JSON json_t *facts = NULL;
	const struct remote_request request = {
		.op = "inspect",
		.arguments = json_pack("{s:o, s:b}", "user", json_text(access->route.user), "host_keys",
				       !outlasts_hardening(remote_session(access->remote)->host_key)),
	};

	if (remote_call(access->remote, &request, &facts, err) < 0 || choose_pin(access, facts, err) < 0 ||
	    choose_admin(access, policy, err) < 0 || choose_keys(job, access, facts, policy, err) < 0) {
		error_append(err, "Nothing was changed");
		return -EINVAL;
	}
	json_object_set_new(job->record->json, "system", json_textf("%.100s", json_get_string(facts, "system")));
	return 0;
}
