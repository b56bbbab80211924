#include <string.h>
#include <strings.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "setup/workday/forge.h"

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum { SSH_PORT = 22 };

void forge_url_free(struct forge_url *url)
{
	free(url->url);
	free(url->path);
}

static bool is_plain(const char *text, const char *characters)
{
	return *text && *text != '-' && !text[strspn(text, characters)];
}

static char *bare_path(const char *path)
{
	path += strspn(path, "/");
	return xstrndup(path, strlen(path) - (text_ends(path, ".git") ? strlen(".git") : 0));
}

static int parse_host(const char *authority, struct egress_entry *host, struct error *err)
{
	AUTO_FREE char *entry = xasprintf("ssh://%s%s", authority, strchr(authority, ':') ? "" : ":22");

	if (egress_entry_parse(entry, host, err) < 0 || host->kind != ENTRY_NAME)
		return error_set(err, ERROR_USAGE, "\"%.100s\" is not the name of one host", authority);
	return 0;
}

/* No message repeats the text: an https URL can hold a token. */
int forge_url_parse(const char *text, struct forge_url *url, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(text);
	char *path = text_trim(copy);
	const bool web = strncasecmp(path, "https://", strlen("https://")) == 0;
	const bool full = web || strncasecmp(path, "ssh://", strlen("ssh://")) == 0;

	if (full)
		path = strstr(path, "://") + strlen("://");

	char *authority = strsep(&path, full ? "/" : ":");
	const char *user = strchr(authority, '@') ? strsep(&authority, "@") : NULL;

	while (path && text_ends(path, "/"))
		path[strlen(path) - 1] = '\0';
	if (!path || text_starts(path, "//") || !is_plain(path, WORD_CHARACTERS "/~+") ||
	    (user && (web || !is_plain(user, WORD_CHARACTERS))) || (web && strchr(authority, ':')))
		return error_set(err, ERROR_USAGE,
				 "name the repository as git@HOST:PATH, ssh://git@HOST:PORT/PATH or %s",
				 "https://HOST/PATH, without a password");
	if (parse_host(authority, &url->host, err) < 0)
		return -EINVAL;
	if (full && !web)
		url->url = url->host.port == SSH_PORT
				   ? xasprintf("ssh://%s@%s/%s", user ? user : "git", url->host.name, path)
				   : xasprintf("ssh://%s@%s:%u/%s", user ? user : "git", url->host.name, url->host.port,
					       path);
	else
		url->url = xasprintf("%s@%s:%s%s", user ? user : "git", url->host.name, path,
				     web && !text_ends(path, ".git") ? ".git" : "");
	url->path = bare_path(path);
	return 0;
}

char *forge_key_page(const struct forge_url *url)
{
	static const struct {
		const char *ssh_host;
		const char *web_host;
		const char *page;
	} forges[] = {
		{ "github.com", "github.com", "settings/keys" },
		{ "ssh.github.com", "github.com", "settings/keys" },
		{ "gitlab.com", "gitlab.com", "-/settings/repository" },
		{ "codeberg.org", "codeberg.org", "settings/keys" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(forges); i++)
		if (text_equal(url->host.name, forges[i].ssh_host))
			return xasprintf("https://%s/%s/%s", forges[i].web_host, url->path, forges[i].page);
	return xasprintf("%s, in the settings of %s", url->host.name, url->path);
}

char *forge_known_as(const struct egress_entry *host)
{
	return host->port == SSH_PORT ? xstrdup(host->name) : xasprintf("[%s]:%u", host->name, host->port);
}
