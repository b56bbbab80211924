/*
 * Takes from the agent the access that the checks would find. It only ever removes rights, and only those
 * that reach the agent: other users', its own group's, and its entries in an ACL. What the agent owns is
 * left for a person to judge.
 */
#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pthread.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/probes/targets.h"
#include "guard/probes/walk.h"
#include "guard/steps/steps.h"

#define ACL_ATTRIBUTE "system.posix_acl_access"

enum { ALL_RIGHTS = ACL_READ | ACL_WRITE | ACL_EXECUTE, ACL_ENTRIES_MAX = 500, GROUP_SHIFT = 3 };

struct acl {
	struct posix_acl_xattr_header header;
	struct posix_acl_xattr_entry entries[ACL_ENTRIES_MAX];
};

static bool names_agent(const struct posix_acl_xattr_entry *entry, const struct account *agent)
{
	return (le16toh(entry->e_tag) == ACL_USER && le32toh(entry->e_id) == agent->uid) ||
	       (le16toh(entry->e_tag) == ACL_GROUP && le32toh(entry->e_id) == agent->gid);
}

static int trim_acl(struct step_run *run, const struct account *agent, const char *path, const char *handle,
		    unsigned rights, struct error *err)
{
	struct acl acl;
	const ssize_t size = getxattr(handle, ACL_ATTRIBUTE, &acl, sizeof(acl));
	bool granted = false;

	if (size < (ssize_t)sizeof(acl.header))
		return 0;
	for (size_t i = 0; i < ((size_t)size - sizeof(acl.header)) / sizeof(acl.entries[0]); i++) {
		const unsigned present = le16toh(acl.entries[i].e_perm);

		if (!names_agent(&acl.entries[i], agent) || !(present & rights))
			continue;
		acl.entries[i].e_perm = htole16((uint16_t)(present & ~rights));
		granted = true;
	}
	if (granted && step_change(run, "take away the access of %s in the ACL of %s", agent->name, path) &&
	    setxattr(handle, ACL_ATTRIBUTE, &acl, (size_t)size, 0) < 0)
		return error_errno(err, "cannot change the ACL of %s", path);
	return 0;
}

/* The agent may have been able to put a link on the way, so the descriptor must be of the path as written. */
static bool leads_straight_to(const char *handle, const char *path)
{
	char target[PATH_MAX] = { 0 };

	return readlink(handle, target, sizeof(target) - 1) > 0 && text_equal(target, path);
}

static int withdraw(struct step_run *run, const struct account *agent, const char *path, unsigned rights,
		    struct error *err)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	AUTO_FREE char *handle = xasprintf("/proc/%d/fd/%d", getpid(), fd);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0 || S_ISLNK(status.st_mode) || status.st_uid == agent->uid ||
	    !leads_straight_to(handle, path))
		return 0;

	const mode_t mode = status.st_mode & 07777;
	const mode_t wanted = mode & ~(rights | (status.st_gid == agent->gid ? rights << GROUP_SHIFT : 0));
	AUTO_FREE char *octal = xasprintf("%04o", wanted);

	if (wanted != mode && step_change(run, "change the mode of %s from %04o to %s", path, mode, octal) &&
	    step_command(run, &(struct process){ .argv = ARGV("chmod", octal, handle) }, ARGV(path), err) < 0)
		return error_wrap(err, "%s", path);
	return trim_acl(run, agent, path, handle, rights, err);
}

/* A read-only file system must not stop the steps that follow; the check will go on failing. */
static void withdraw_all(struct step_run *run, const struct account *agent, const struct strlist *paths,
			 unsigned rights)
{
	struct error err = { 0 };

	for (size_t i = 0; i < paths->count; i++)
		if (withdraw(run, agent, paths->items[i], rights, &err) < 0)
			step_note(run, "%s", err.message);
}

/* The walk only reads, so it runs beside the steps between the two here, and its findings are looked at afresh. */
static struct {
	struct account agent;
	struct walk walk;
	pthread_t thread;
	bool running;
} search;

static void *run_search(UNUSED void *nothing)
{
	walk_run(&search.walk);
	return NULL;
}

static void await_search(void)
{
	if (search.running)
		pthread_join(search.thread, NULL);
	search.running = false;
}

static int converge_reads(struct step_run *run, struct error *err)
{
	await_search();
	walk_free(&search.walk);
	search.walk = (struct walk){ .agent = &search.agent, .areas_only = true };

	const int found = account_find(run->policy->agent.user, &search.agent, err);

	if (found < 0)
		return found == -ENOENT && run->dry ? 0 : found;
	for (const struct target_set *set = target_sets; set->id; set++) {
		AUTO_STRLIST struct strlist paths = { 0 };

		targets_find(set, &search.agent, &paths);
		withdraw_all(run, &search.agent, &paths, ALL_RIGHTS);
	}
	search.running = pthread_create(&search.thread, NULL, run_search, NULL) == 0;
	if (!search.running)
		run_search(NULL);
	return 0;
}

static int converge_writes(struct step_run *run, UNUSED struct error *err)
{
	await_search();
	for (size_t area = 0; area < AREA_COUNT; area++)
		withdraw_all(run, &search.agent, &search.walk.doubtful[area], ACL_WRITE);
	walk_free(&search.walk);
	return 0;
}

const struct step step_system_reads = { "system.reads", PHASE_PREPARE, converge_reads };
const struct step step_system_writes = { "system.writes", PHASE_PREPARE, converge_writes };
