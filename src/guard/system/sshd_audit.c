/* Compares what sshd would do with what templates/sshd.conf asks of it. */
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/names.h"
#include "guard/system/sshd.h"
#include "guard/system/sshd_earlier.h"

/* A documentation address stands for the internet when there is no login to take one from. */
#define STRANGER "203.0.113.1"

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

struct audit {
	const struct policy *policy;
	struct sshd_directives earlier;
	struct strlist *problems;
};

static void audit_free(struct audit *audit)
{
	sshd_directives_free(&audit->earlier);
}

static void blame(struct audit *audit, const char *keyword, const struct sshd_directive *line)
{
	AUTO_FREE char *sentence = xasprintf("%s sets %s %s ahead of ours", line->place, keyword, line->value);

	strlist_add_once(audit->problems, sentence);
}

/* The first line in a Match wins, and without one the first of all. */
static void report(struct audit *audit, const char *keyword, const char *found)
{
	const struct sshd_directive *winner = NULL;

	for (size_t i = 0; i < audit->earlier.count; i++) {
		const struct sshd_directive *line = &audit->earlier.items[i];

		if (strcasecmp(line->keyword, keyword) == 0 &&
		    (!winner || (line->scope.conditional && !winner->scope.conditional)))
			winner = line;
	}
	if (winner) {
		blame(audit, keyword, winner);
		return;
	}

	AUTO_FREE char *sentence = xasprintf("sshd has %s %s", keyword, *found ? found : "unset");

	strlist_add_once(audit->problems, sentence);
}

static const char *first_weak(const struct strlist *items, const char *weak)
{
	for (size_t i = 0; i < items->count; i++)
		if (sshd_list_matches(weak, items->items[i]))
			return items->items[i];
	return NULL;
}

static const char *wanted_value(const struct audit *audit, const struct expectation *expected)
{
	if (expected->value)
		return expected->value;
	return audit->policy->agent.forwarding ? "yes" : "no";
}

static void compare(struct audit *audit, const struct expectation *expected, const struct strlist *settings)
{
	AUTO_STRLIST struct strlist values = { 0 };
	AUTO_STRLIST struct strlist items = { 0 };

	sshd_values(settings, expected->keyword, &values);

	AUTO_FREE char *found = strlist_join(&values, ",");

	strlist_split(&items, found, ",");
	if (!expected->weak || items.count == 0) {
		if (!strlist_has(&values, wanted_value(audit, expected)))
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

static bool overrides(const struct audit *audit, const struct sshd_directive *line, const struct expectation *expected)
{
	if (expected->weak || strcasecmp(line->keyword, expected->keyword) != 0 ||
	    strcasecmp(line->value, wanted_value(audit, expected)) == 0)
		return false;
	if (expected->audience == FOR_AGENT)
		return !line->scope.spares_agent && strcasecmp(line->value, "no") != 0;
	return expected->audience == FOR_ALL;
}

/* An earlier Match wins for logins that we did not think to ask sshd about. */
static void audit_earlier_matches(struct audit *audit)
{
	for (size_t i = 0; i < audit->earlier.count; i++) {
		const struct sshd_directive *line = &audit->earlier.items[i];

		for (size_t j = 0; line->scope.conditional && j < ARRAY_SIZE(expectations); j++)
			if (overrides(audit, line, &expectations[j]))
				blame(audit, expectations[j].keyword, line);
	}
}

int sshd_audit(const struct policy *policy, struct strlist *problems, struct error *err)
{
	CLEANUP(audit_free) struct audit audit = { .policy = policy, .problems = problems };
	AUTO_FREE char *client = sshd_connection(SSHD_CLIENT_ADDRESS);
	const char *address = client ? client : STRANGER;

	sshd_read_earlier(policy->agent.user, &audit.earlier);
	audit_earlier_matches(&audit);
	/* No tunnel arrives from this loopback address, so the drop-in never makes an exception for it. */
	if (audit_login(&audit, "root", address, FOR_ALL, err) < 0 ||
	    audit_login(&audit, policy->agent.user, address, FOR_AGENT, err) < 0 ||
	    audit_login(&audit, policy->admin.user, "127.0.0.2", FOR_ITSELF, err) < 0)
		return -EIO;
	return 0;
}
