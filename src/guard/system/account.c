#include "guard/system/account.h"

#include <grp.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

enum passwd_field {
	FIELD_NAME,
	FIELD_PASSWORD,
	FIELD_UID,
	FIELD_GID,
	FIELD_GECOS,
	FIELD_HOME,
	FIELD_SHELL,
	FIELD_COUNT
};

enum { GETENT_NOT_FOUND = 2, FIRST_PERSON = 1000, NOBODY = 65534 };

static bool copy_field(char *into, size_t size, const char *field)
{
	return (size_t)snprintf(into, size, "%s", field) < size;
}

bool account_parse(const char *line, struct account *account)
{
	AUTO_FREE char *copy = xstrndup(line, strcspn(line, "\n"));
	const char *fields[FIELD_COUNT];
	char *rest = copy;
	unsigned long long uid = 0;
	unsigned long long gid = 0;
	struct account parsed = { 0 };

	for (size_t i = 0; i < FIELD_COUNT; i++) {
		fields[i] = strsep(&rest, ":");
		if (!fields[i])
			return false;
	}
	if (!text_to_number(fields[FIELD_UID], UINT32_MAX - 1, &uid) ||
	    !text_to_number(fields[FIELD_GID], UINT32_MAX - 1, &gid) ||
	    !copy_field(parsed.name, sizeof(parsed.name), fields[FIELD_NAME]) ||
	    !copy_field(parsed.home, sizeof(parsed.home), fields[FIELD_HOME]) ||
	    !copy_field(parsed.shell, sizeof(parsed.shell), fields[FIELD_SHELL]))
		return false;
	parsed.uid = (uid_t)uid;
	parsed.gid = (gid_t)gid;
	*account = parsed;
	return true;
}

bool account_is_person(const struct account *account)
{
	return account->uid >= FIRST_PERSON && account->uid != NOBODY;
}

bool account_owns_home(const struct account *account)
{
	AUTO_FREE char *usual = xasprintf("/home/%s", account->name);
	const char *last = strrchr(account->home, '/');
	struct stat status;

	if (account->home[0] != '/' || last == account->home)
		return false;
	return text_equal(account->home, usual) || stat(account->home, &status) < 0 || status.st_uid == account->uid;
}

static int ask_getent(const char *name, struct account *account, struct error *err)
{
	AUTO_PROCESS_RESULT struct process_result result = { 0 };

	if (process_run(&(struct process){ .argv = ARGV("getent", "passwd", "--", name) }, &result, err) < 0)
		return -EIO;
	if (result.status == GETENT_NOT_FOUND) {
		error_format(err, ERROR_SYSTEM, "there is no user %s", name);
		return -ENOENT;
	}
	if (result.status != 0 || !account_parse(buffer_text(&result.output), account))
		return error_set(err, ERROR_SYSTEM, "getent gave no usable answer for the user %s", name);
	return 0;
}

/* Step after step asks for the agent, so the last answer is kept for as long as /etc/passwd stays the same. */
int account_find(const char *name, struct account *account, struct error *err)
{
	static struct account last;
	static struct stat when;
	struct stat now = { 0 };

	if (stat("/etc/passwd", &now) < 0 || now.st_ino != when.st_ino || now.st_ctim.tv_sec != when.st_ctim.tv_sec ||
	    now.st_ctim.tv_nsec != when.st_ctim.tv_nsec || !text_equal(last.name, name)) {
		const int status = ask_getent(name, &last, err);

		if (status < 0)
			return status;
		when = now;
	}
	*account = last;
	return 0;
}

int account_list(struct account **accounts, size_t *count, struct error *err)
{
	AUTO_BUFFER struct buffer output = { 0 };
	AUTO_STRLIST struct strlist lines = { 0 };

	if (process_call(ARGV("getent", "passwd"), &output, err) < 0)
		return -EIO;
	strlist_split(&lines, buffer_text(&output), "\n");
	*accounts = xcalloc(lines.count, sizeof(**accounts));
	*count = 0;
	for (size_t i = 0; i < lines.count; i++)
		*count += account_parse(lines.items[i], &(*accounts)[*count]);
	return 0;
}

int account_group_names(const struct account *account, struct strlist *names, struct error *err)
{
	AUTO_BUFFER struct buffer output = { 0 };

	if (process_call(ARGV("id", "-Gn", "--", account->name), &output, err) < 0)
		return -EIO;
	strlist_split(names, buffer_text(&output), " \n");
	return 0;
}

struct identity {
	const struct account *account;
	gid_t groups[ACCOUNT_GROUPS_MAX];
	size_t group_count;
	const struct process *wrapped;
};

static int identity_read(struct identity *identity, struct error *err)
{
	AUTO_BUFFER struct buffer output = { 0 };
	AUTO_STRLIST struct strlist numbers = { 0 };

	if (process_call(ARGV("id", "-G", "--", identity->account->name), &output, err) < 0)
		return -EIO;
	strlist_split(&numbers, buffer_text(&output), " \n");
	for (size_t i = 0; i < numbers.count; i++) {
		unsigned long long gid = 0;

		if (i == ACCOUNT_GROUPS_MAX || !text_to_number(numbers.items[i], UINT32_MAX - 1, &gid))
			return error_set(err, ERROR_SYSTEM, "cannot read the groups of %s", identity->account->name);
		identity->groups[identity->group_count++] = (gid_t)gid;
	}
	return 0;
}

static int identity_take(const struct identity *identity)
{
	const struct account *account = identity->account;

	if (setgroups(identity->group_count, identity->groups) < 0 ||
	    setresgid(account->gid, account->gid, account->gid) < 0)
		return -1;
	return setresuid(account->uid, account->uid, account->uid);
}

int account_become(const struct account *account, struct error *err)
{
	struct identity identity = { .account = account };

	if (identity_read(&identity, err) < 0)
		return -EIO;
	return identity_take(&identity) < 0 ? error_errno(err, "cannot become %s", account->name) : 0;
}

static int enter(void *context)
{
	const struct identity *identity = context;

	if (identity_take(identity) < 0 || setsid() < 0 || chdir("/") < 0 || clearenv() != 0)
		return -1;
	setenv("HOME", identity->account->home, 1);
	setenv("USER", identity->account->name, 1);
	setenv("LOGNAME", identity->account->name, 1);
	setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1);
	return setenv("LC_ALL", "C", 1);
}

static void pass_tick(void *context, const char *output)
{
	const struct process *wrapped = ((const struct identity *)context)->wrapped;

	if (wrapped->tick)
		wrapped->tick(wrapped->context, output);
}

static struct process as_identity(struct identity *identity)
{
	struct process process = *identity->wrapped;

	process.prepare = enter;
	process.tick = pass_tick;
	process.context = identity;
	return process;
}

int account_run(const struct account *account, const struct process *process, struct process_result *result,
		struct error *err)
{
	struct identity identity = { .account = account, .wrapped = process };
	const struct process lowered = as_identity(&identity);

	return identity_read(&identity, err) < 0 ? -EIO : process_run(&lowered, result, err);
}

int account_check(const struct account *account, const struct process *process, struct buffer *output,
		  struct error *err)
{
	struct identity identity = { .account = account, .wrapped = process };
	const struct process lowered = as_identity(&identity);

	return identity_read(&identity, err) < 0 ? -EIO : process_check(&lowered, output, err);
}
