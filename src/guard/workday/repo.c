/*
 * The "repo" request: {"user","action","name"}, where name is the checkout's directory below ~/work.
 *
 *   add      with {"url","host","host_keys"}: pins the forge and makes a key once; gives "public_key"
 *   clone    clones as the agent, unless the checkout is there; gives "path"
 *   remove   deletes the key, and leaves the checkout; gives "url"
 *   list     takes no name; gives "repositories", each {"name","url","public_key"}
 */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/policy/secret_form.h"
#include "guard/requests.h"
#include "guard/workday/agent_call.h"
#include "guard/workday/vault.h"

#define UNFINISHED VAULT_REPOS "/.new"

enum { CLONE_TIMEOUT_MS = 60 * 60 * 1000, NOTICE_SECONDS = 5 };

static int read_repository(const char *name, json_t **repository, struct error *err)
{
	AUTO_FREE char *path = xasprintf(VAULT_REPOS "/%s/repo.json", name);

	if (!file_exists(path))
		return error_set(err, ERROR_USAGE, "the box has no repository \"%s\"", name);
	return json_read_file(path, FILE_CONFIG_MAX, repository, err);
}

static int pin_forge(const json_t *arguments, struct error *err)
{
	AUTO_FREE char *start = xasprintf("%s ", json_get_string(arguments, "host"));
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_STRLIST struct strlist lines = { 0 };
	AUTO_STRLIST struct strlist keys = { 0 };

	if (file_read_optional(VAULT_KNOWN_HOSTS, &text, err) < 0)
		return -EIO;
	strlist_split(&lines, buffer_text(&text), "\n");
	json_to_strlist(json_object_get(arguments, "host_keys"), &keys);
	buffer_free(&text);
	for (size_t i = 0; i < lines.count; i++)
		if (!text_starts(lines.items[i], start))
			buffer_printf(&text, "%s\n", lines.items[i]);
	for (size_t i = 0; i < keys.count; i++)
		buffer_printf(&text, "%s%s\n", start, keys.items[i]);
	return file_replace(VAULT_KNOWN_HOSTS, buffer_text(&text), text.length, FILE_MODE(0644), err);
}

/* ssh objects to a key that others can read only if it is the user's own, so this one can stay root's. */
static int make_key(const struct account *agent, const char *url, const char *directory, struct error *err)
{
	static const char key[] = UNFINISHED "/key";
	AUTO_BUFFER struct buffer public = { 0 };

	if (file_remove_tree(UNFINISHED, err) < 0 || file_make_directories(UNFINISHED, 0755, err) < 0 ||
	    process_call(ARGV("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "agentbox", "-f", key), NULL, err) <
		    0 ||
	    file_read(UNFINISHED "/key.pub", FILE_CONFIG_MAX, &public, err) < 0 || !public.data)
		return -EIO;

	AUTO_JSON json_t *repository = json_pack("{s:i, s:s, s:o}", "format", JSON_FORMAT, "url", url, "public_key",
						 json_text(text_trim(public.data)));

	if (json_write_file(UNFINISHED "/repo.json", repository, 0644, err) < 0)
		return -EIO;
	if (chown(key, 0, agent->gid) < 0 || chmod(key, 0640) < 0 || rename(UNFINISHED, directory) < 0)
		return error_errno(err, "cannot create %s", directory);
	return 0;
}

static int add(struct request *request, const struct account *agent, const char *name, struct error *err)
{
	const char *url = json_get_string(request->arguments, "url");
	AUTO_FREE char *directory = xasprintf(VAULT_REPOS "/%s", name);
	AUTO_JSON json_t *repository = NULL;

	if ((!file_exists(directory) && make_key(agent, url, directory, err) < 0) ||
	    read_repository(name, &repository, err) < 0)
		return -EIO;
	if (!text_equal(json_get_string(repository, "url"), url))
		return error_set(err, ERROR_USAGE, "work/%s is taken by %s. Choose another with --dir", name,
				 json_get_string(repository, "url"));
	json_object_set(request->result, "public_key", json_object_get(repository, "public_key"));
	return pin_forge(request->arguments, err);
}

static void show_cloning(void *context, UNUSED const char *output)
{
	if (time(NULL) % NOTICE_SECONDS == 0)
		request_progress(context, "cloning");
}

/* The agent's own configuration could name programs, and this runs outside its limits. */
static int git(struct request *request, const char *const *argv, struct buffer *output, struct error *err)
{
	const struct process process = { .argv = argv,
					 .environment = ARGV("GIT_CONFIG_GLOBAL=/dev/null"),
					 .timeout_ms = CLONE_TIMEOUT_MS,
					 .tick = show_cloning,
					 .context = request };

	return process_check(&process, output, err);
}

static int adopt(struct request *request, const char *path, const char *url, const char *ssh, struct error *err)
{
	AUTO_FREE char *config = xasprintf("--file=%s/.git/config", path);
	AUTO_FREE char *setting = xasprintf("core.sshCommand=%s", ssh);
	AUTO_BUFFER struct buffer origin = { 0 };

	if (git(request, ARGV("git", "config", config, "remote.origin.url"), &origin, err) < 0 || !origin.data ||
	    !text_equal(text_trim(origin.data), url))
		return error_set(err, ERROR_USAGE, "%s exists, and is not a clone of %s. Move it, or use --dir", path,
				 url);
	if (git(request, ARGV("git", "-c", setting, "ls-remote", "--", url, "HEAD"), NULL, err) < 0)
		return -EIO;
	return git(request, ARGV("git", "config", config, "core.sshCommand", ssh), NULL, err);
}

static int clone_as_agent(struct request *request, const struct account *agent, struct error *err)
{
	const char *name = json_get_string(request->arguments, "name");
	AUTO_FREE char *path = xasprintf("%s/work/%s", agent->home, name);
	AUTO_FREE char *ssh = xasprintf("ssh -F /dev/null -i " VAULT_REPOS "/%s/key -o IdentitiesOnly=yes "
					"-o IdentityAgent=none -o BatchMode=yes -o ConnectTimeout=30 "
					"-o StrictHostKeyChecking=yes -o UserKnownHostsFile=" VAULT_KNOWN_HOSTS,
					name);
	AUTO_FREE char *setting = xasprintf("core.sshCommand=%s", ssh);
	AUTO_JSON json_t *repository = NULL;

	if (read_repository(name, &repository, err) < 0)
		return -EIO;

	const char *url = json_get_string(repository, "url");

	json_object_set_new(request->result, "path", json_text(path));
	if (file_exists(path))
		return adopt(request, path, url, ssh, err);

	/* A git that is killed leaves half a clone, which the next run would take for a whole one. */
	AUTO_FREE char *half = xasprintf("%s/work/.%s.agentbox-clone", agent->home, name);

	if (file_remove_tree(half, err) < 0 ||
	    git(request, ARGV("git", "clone", "--quiet", "--config", setting, "--", url, half), NULL, err) < 0)
		return -EIO;
	return rename(half, path) < 0 ? error_errno(err, "cannot create %s", path) : 0;
}

static int forget(struct request *request, const char *name, struct error *err)
{
	AUTO_FREE char *directory = xasprintf(VAULT_REPOS "/%s", name);
	AUTO_JSON json_t *repository = NULL;

	if (read_repository(name, &repository, err) < 0)
		return -EIO;
	json_object_update(request->result, repository);
	return file_remove_tree(directory, err);
}

static int list(struct request *request, struct error *err)
{
	json_t *repositories = json_ensure_array(request->result, "repositories");
	AUTO_STRLIST struct strlist names = { 0 };

	if (vault_names(VAULT_REPOS, &names, err) < 0)
		return -EIO;
	for (size_t i = 0; i < names.count; i++) {
		json_t *repository = NULL;

		if (read_repository(names.items[i], &repository, err) < 0)
			return -EIO;
		json_object_del(repository, "format");
		json_object_set_new(repository, "name", json_text(names.items[i]));
		json_array_append_new(repositories, repository);
	}
	return 0;
}

int request_repo(struct request *request, struct error *err)
{
	const char *name = json_get_string(request->arguments, "name");
	const char *action = json_get_string(request->arguments, "action");
	struct account agent;

	if (text_equal(action, "list"))
		return list(request, err);
	if (!secret_directory_valid(name))
		return error_set(err, ERROR_USAGE, "\"%s\" cannot be the name of a checkout", name);
	if (agent_of_request(request, &agent, err) < 0 || request_lock_box(request, err) < 0)
		return -EIO;
	if (text_equal(action, "remove"))
		return forget(request, name, err);
	if (agent_check_not_quarantined("add a repository", err) < 0)
		return -EPERM;
	return text_equal(action, "add") ? add(request, &agent, name, err)
					 : agent_call(request, &agent, clone_as_agent, err);
}
