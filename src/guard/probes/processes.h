/* A user's processes, found by uid wherever they run. */
#pragma once

#include <sys/types.h>

#include "common/base/strlist.h"

struct user_process {
	pid_t pid;
	bool plain;	       /* all its uids are the user's, as they are not in a setuid program */
	struct strlist groups; /* supplementary, as numbers */
};

/* Calls visit for each live process whose real or effective uid is this one. */
void processes_of_user(uid_t uid, void (*visit)(const struct user_process *process, void *context), void *context);
