/* The box's users. Static glibc has no NSS, so every answer comes from the box's own getent. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "common/base/buffer.h"
#include "common/base/error.h"
#include "common/base/process.h"
#include "common/base/strlist.h"

enum { ACCOUNT_NAME_SIZE = 64, ACCOUNT_PATH_SIZE = 512, ACCOUNT_GROUPS_MAX = 256 };

struct account {
	char name[ACCOUNT_NAME_SIZE];
	uid_t uid;
	gid_t gid;
	char home[ACCOUNT_PATH_SIZE];
	char shell[ACCOUNT_PATH_SIZE];
};

/* Reads one line in the form of /etc/passwd. */
bool account_parse(const char *line, struct account *account);

/* True for the uids that useradd gives to people. */
bool account_is_person(const struct account *account);

/* True if the home is the user's own to close: missing, theirs, or /home/NAME; never one such as / or /srv. */
bool account_owns_home(const struct account *account);

/* -ENOENT if there is no such user. */
int account_find(const char *name, struct account *account, struct error *err);

/* Every user, in an array for the caller to free. */
int account_list(struct account **accounts, size_t *count, struct error *err);

/* The names of the user's groups, the primary one first. */
int account_group_names(const struct account *account, struct strlist *names, struct error *err);

/* Takes the user's ids and groups for good. For a forked child. */
int account_become(const struct account *account, struct error *err);

/*
 * As process_run(), as that user, from / and with a clean environment that has the user's HOME.
 * This is how root does anything below a path that the user controls. process->prepare is not used.
 */
int account_run(const struct account *account, const struct process *process, struct process_result *result,
		struct error *err);

/* As process_check(), in the manner of account_run(). */
int account_check(const struct account *account, const struct process *process, struct buffer *output,
		  struct error *err);
