/* Compares what sshd would do with what templates/sshd.conf asks of it. */
#include <fnmatch.h>
#include <glob.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/names.h"
#include "guard/system/sshd.h"

/* A documentation address stands for the internet when there is no login to take one from. */
#define STRANGER "203.0.113.1"

enum { SOURCES_MAX = 1024 };

enum audience { FOR_ALL, FOR_AGENT, FOR_ITSELF };

static const struct expectation {
	enum audience audience;
	const char *keyword;
	const char *value; /* NULL: yes or no, as agent.forwarding says */
	const char *weak;  /* in place of a value: patterns that no item of the list may match */
} expectations[] = {
	{ FOR_ALL, "PermitRootLogin", "no", NULL },
	{ FOR_ALL, "AuthenticationMethods", "publickey", NULL },
	{ FOR_ALL, "PubkeyAuthentication", "yes", NULL },
	{ FOR_ALL, "PasswordAuthentication", "no", NULL },
	{ FOR_ALL, "KbdInteractiveAuthentication", "no", NULL },
	{ FOR_ALL, "X11Forwarding", "no", NULL },
	{ FOR_ALL, "UsePAM", "yes", NULL },
	{ FOR_ALL, "KexAlgorithms", NULL, "ecdh-sha2-*,*-sha1" },
	{ FOR_ALL, "HostKeyAlgorithms", NULL, "ecdsa-*,ssh-rsa*,ssh-dss*" },
	{ FOR_ALL, "Ciphers", NULL, "*-cbc*" },
	{ FOR_ALL, "MACs", NULL, "*sha1*,*md5*,umac-64*" },
	{ FOR_AGENT, "AuthorizedKeysFile", AGENT_KEYS_PATH, NULL },
	{ FOR_AGENT, "AllowTcpForwarding", "local", NULL },
	{ FOR_AGENT, "AllowStreamLocalForwarding", "local", NULL },
	{ FOR_AGENT, "PermitTunnel", "no", NULL },
	{ FOR_AGENT, "AllowAgentForwarding", NULL, NULL },
	{ FOR_ITSELF, "DenyUsers", "*", NULL },
};

/* A line of a file that sshd reads before ours. */
struct directive {
	char *place;
	char *keyword;
	char *value;
	bool conditional;
};

struct audit {
	const struct policy *policy;
	struct directive *earlier;
	size_t earlier_count;
	struct strlist *problems;
};

static void audit_free(struct audit *audit)
{
	for (size_t i = 0; i < audit->earlier_count; i++) {
		free(audit->earlier[i].place);
		free(audit->earlier[i].keyword);
		free(audit->earlier[i].value);
	}
	free(audit->earlier);
}

/* A file that sshd has yet to read, or has read in part. */
struct source {
	char *path;
	struct buffer text;
	char *rest;
	size_t number;
	bool conditional;
};

/* The next to be read is the last. */
struct sources {
	struct source items[SOURCES_MAX];
	size_t count;
	size_t opened;
};

static void push_source(struct sources *sources, const char *path, bool conditional)
{
	struct error ignored;

	/* This also ends a file that includes itself, which sshd then refuses. */
	if (sources->opened == SOURCES_MAX)
		return;
	sources->opened++;

	struct source *source = &sources->items[sources->count++];

	*source = (struct source){ .path = xstrdup(path), .conditional = conditional };
	file_read_optional(path, &source->text, &ignored);
	source->rest = source->text.data;
}

static void pop_source(struct sources *sources)
{
	struct source *source = &sources->items[--sources->count];

	free(source->path);
	buffer_free(&source->text);
}

static void push_included(struct sources *sources, const char *value, bool conditional)
{
	AUTO_STRLIST struct strlist patterns = { 0 };

	strlist_split(&patterns, value, " \t\"");
	for (size_t i = patterns.count; i-- > 0;) {
		AUTO_FREE char *pattern =
			xasprintf("%s%s", patterns.items[i][0] == '/' ? "" : "/etc/ssh/", patterns.items[i]);
		glob_t found = { 0 };

		if (glob(pattern, 0, NULL, &found) == 0)
			for (size_t j = found.gl_pathc; j-- > 0;)
				push_source(sources, found.gl_pathv[j], conditional);
		globfree(&found);
	}
}

static void read_directive(struct audit *audit, struct sources *sources)
{
	struct source *source = &sources->items[sources->count - 1];
	const char *line = text_trim(strsep(&source->rest, "\n"));
	const size_t length = strcspn(line, " \t=");
	const char *value = line + length + strspn(line + length, " \t=\"");
	AUTO_FREE char *keyword = xstrndup(line, length);

	source->number++;
	source->conditional |= strcasecmp(keyword, "Match") == 0;
	if (strcasecmp(keyword, "Include") == 0) {
		push_included(sources, value, source->conditional);
		return;
	}
	audit->earlier = xreallocarray(audit->earlier, audit->earlier_count + 1, sizeof(*audit->earlier));
	audit->earlier[audit->earlier_count++] =
		(struct directive){ xasprintf("%s:%zu", source->path, source->number), TAKE(keyword),
				    xstrndup(value, strcspn(value, " \t\"")), source->conditional };
}

/* Collects the directives in the order in which sshd reads them, through every Include, up to our file. */
static void read_earlier(struct audit *audit)
{
	const char *our_name = strrchr(SSHD_DROP_IN_PATH, '/');
	AUTO_FREE struct sources *sources = xcalloc(1, sizeof(*sources));

	/* Without our file nothing is ahead of it, and no line is to blame. */
	if (file_exists(SSHD_DROP_IN_PATH))
		push_source(sources, SSHD_CONFIG_PATH, false);
	while (sources->count > 0 && !text_ends(sources->items[sources->count - 1].path, our_name)) {
		if (sources->items[sources->count - 1].rest)
			read_directive(audit, sources);
		else
			pop_source(sources);
	}
	while (sources->count > 0)
		pop_source(sources);
}

static void blame(struct audit *audit, const char *keyword, const struct directive *line)
{
	AUTO_FREE char *sentence = xasprintf("%s sets %s %s ahead of ours", line->place, keyword, line->value);

	strlist_add_once(audit->problems, sentence);
}

/* The first line in a Match wins, and without one the first of all. */
static void report(struct audit *audit, const char *keyword, const char *found)
{
	const struct directive *winner = NULL;

	for (size_t i = 0; i < audit->earlier_count; i++)
		if (strcasecmp(audit->earlier[i].keyword, keyword) == 0 &&
		    (!winner || (audit->earlier[i].conditional && !winner->conditional)))
			winner = &audit->earlier[i];
	if (winner) {
		blame(audit, keyword, winner);
		return;
	}

	AUTO_FREE char *sentence = xasprintf("sshd has %s %s", keyword, *found ? found : "unset");

	strlist_add_once(audit->problems, sentence);
}

static const char *first_weak(const struct strlist *items, const char *weak)
{
	AUTO_STRLIST struct strlist patterns = { 0 };

	strlist_split(&patterns, weak, ",");
	for (size_t i = 0; i < items->count; i++)
		for (size_t j = 0; j < patterns.count; j++)
			if (fnmatch(patterns.items[j], items->items[i], 0) == 0)
				return items->items[i];
	return NULL;
}

static void compare(struct audit *audit, const struct expectation *expected, const struct strlist *settings)
{
	AUTO_STRLIST struct strlist values = { 0 };
	AUTO_STRLIST struct strlist items = { 0 };
	const char *forwarding = audit->policy->agent.forwarding ? "yes" : "no";

	sshd_values(settings, expected->keyword, &values);

	AUTO_FREE char *found = strlist_join(&values, ",");

	strlist_split(&items, found, ",");
	if (!expected->weak || items.count == 0) {
		if (!strlist_has(&values, expected->value ? expected->value : forwarding))
			report(audit, expected->keyword, found);
		return;
	}

	const char *weak = first_weak(&items, expected->weak);

	if (weak)
		report(audit, expected->keyword, weak);
}

static int audit_login(struct audit *audit, const char *user, const char *address, enum audience audience,
		       struct error *err)
{
	AUTO_STRLIST struct strlist settings = { 0 };

	if (sshd_settings(user, address, &settings, err) < 0)
		return -EIO;
	for (size_t i = 0; i < ARRAY_SIZE(expectations); i++)
		if (expectations[i].audience == FOR_ALL || expectations[i].audience == audience)
			compare(audit, &expectations[i], &settings);
	return 0;
}

/* An earlier Match wins for logins that we did not think to ask sshd about. */
static void audit_earlier_matches(struct audit *audit)
{
	for (size_t i = 0; i < audit->earlier_count; i++) {
		const struct directive *line = &audit->earlier[i];

		for (size_t j = 0; line->conditional && j < ARRAY_SIZE(expectations); j++)
			if (expectations[j].audience == FOR_ALL && expectations[j].value &&
			    strcasecmp(line->keyword, expectations[j].keyword) == 0 &&
			    strcasecmp(line->value, expectations[j].value) != 0)
				blame(audit, expectations[j].keyword, line);
	}
}

int sshd_audit(const struct policy *policy, struct strlist *problems, struct error *err)
{
	CLEANUP(audit_free) struct audit audit = { .policy = policy, .problems = problems };
	AUTO_FREE char *client = sshd_connection(SSHD_CLIENT_ADDRESS);
	const char *address = client ? client : STRANGER;

	read_earlier(&audit);
	audit_earlier_matches(&audit);
	/* No tunnel arrives from this loopback address, so the drop-in never makes an exception for it. */
	if (audit_login(&audit, "root", address, FOR_ALL, err) < 0 ||
	    audit_login(&audit, policy->agent.user, address, FOR_AGENT, err) < 0 ||
	    audit_login(&audit, policy->admin.user, "127.0.0.2", FOR_ITSELF, err) < 0)
		return -EIO;
	return 0;
}
