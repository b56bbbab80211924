/*
 * Running a script of ours as root on the box, through sudo unless root logged in. Shell start-up files
 * and sudo print what they like, so the script starts each of its own lines with a random marker.
 */
#pragma once

#include "common/base/digest.h"
#include "setup/ssh/channel.h"

struct elevated {
	struct channel channel;
	char marker[TOKEN_HEX_SIZE];
};

#define AUTO_ELEVATED CLEANUP(elevated_close)

void elevated_close(struct elevated *elevated);

/*
 * Starts script, which is one line for a POSIX shell and finds the marker in $m. With ask, a password
 * that sudo wants is asked for on a terminal. Fails with ERROR_SUDO, or ERROR_LOGIN if no shell ran at
 * all: -ESTALE if that is because the user's password has expired.
 */
int elevated_start(const struct session *session, const char *script, bool ask, struct elevated *elevated,
		   struct error *err);

/* The rest of the script's next marked line, for the caller to free. */
int elevated_next(struct elevated *elevated, char **words, struct error *err);
