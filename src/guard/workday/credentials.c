#include "guard/workday/credentials.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/file.h"

enum { LOOKED_AT_SIZE = 16384 };

struct place {
	const char *path;
	const char *sign; /* what the file holds when it has a secret; "" if it always has */
};

static const struct place foreign[] = {
	{ ".aws/credentials", "" },
	{ ".azure/accessTokens.json", "" },
	{ ".azure/msal_token_cache.json", "" },
	{ ".config/gcloud/application_default_credentials.json", "" },
	{ ".config/gcloud/credentials.db", "" },
	{ ".config/hcloud/cli.toml", "token" },
	{ ".config/doctl/config.yaml", "access-token" },
	{ ".oci/oci_api_key.pem", "" },
	{ ".kube/config", "users:" },
	{ ".terraform.d/credentials.tfrc.json", "token" },
	{ ".vault-token", "" },
	{ ".git-credentials", "" },
	{ ".config/git/credentials", "" },
	{ 0 },
};

static const struct place logins[] = {
	{ ".claude/.credentials.json", "" },
	{ ".claude.json", "\"primaryApiKey\"" },
	{ ".codex/auth.json", "" },
	{ ".gemini/.env", "" },
	{ ".gemini/oauth_creds.json", "" },
	{ ".config/gh/hosts.yml", "oauth_token" },
	{ ".config/glab-cli/config.yml", "token" },
	{ ".docker/config.json", "\"auth\"" },
	{ ".netrc", "password" },
	{ ".npmrc", "_auth" },
	{ ".pypirc", "password" },
	{ ".cargo/credentials.toml", "" },
	{ ".gem/credentials", "" },
	{ ".cache/huggingface/token", "" },
	{ ".pgpass", "" },
	{ ".env", "" },
	{ 0 },
};

static bool holds(const char *home, const char *relative, const char *sign)
{
	AUTO_FREE char *path = xasprintf("%s/%s", home, relative);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char start[LOOKED_AT_SIZE];
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
		return false;

	const ssize_t got = read(fd, start, sizeof(start));

	return got > 0 && memmem(start, (size_t)got, sign, strlen(sign));
}

static void find_in(const struct place *places, const char *home, struct strlist *paths)
{
	for (; places->path; places++)
		if (holds(home, places->path, places->sign))
			strlist_add(paths, places->path);
}

static void find_private_keys(const char *home, struct strlist *paths)
{
	AUTO_FREE char *directory = xasprintf("%s/.ssh", home);
	AUTO_STRLIST struct strlist names = { 0 };
	struct error ignored;

	file_list(directory, &names, &ignored);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *relative = xasprintf(".ssh/%s", names.items[i]);

		if (holds(home, relative, "PRIVATE KEY-----"))
			strlist_add(paths, relative);
	}
}

void credentials_find(const char *home, struct strlist *paths)
{
	find_private_keys(home, paths);
	find_in(foreign, home, paths);
}

void credentials_find_logins(const char *home, struct strlist *paths)
{
	find_in(logins, home, paths);
}

bool credentials_name_suggests(const char *name)
{
	static const char *const patterns[] = {
		".env",	 ".env.local", ".env.*.local", ".env.production",  "*.key",	 "*.p12",
		"*.pfx", "id_rsa",     "id_ecdsa",     "credentials.json", "id_ed25519", "*.tfstate",
	};

	for (size_t i = 0; i < ARRAY_SIZE(patterns); i++)
		if (fnmatch(patterns[i], name, 0) == 0)
			return true;
	return false;
}
