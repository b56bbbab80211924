/* One remote command. What it prints is held to a bound, however much the box sends. */
#pragma once

#include <stdint.h>

#include "common/base/buffer.h"
#include "setup/ssh/session.h"

/* Must not move once it is open. All zeroes is a closed channel. */
struct channel {
	struct buffer output; /* the reader removes what it has used */
	struct buffer errors; /* the last of it */
	bool ended;
	bool flooded;
	ssh_session ssh;
	ssh_channel handle;
	ssh_event event;
	struct ssh_channel_callbacks_struct callbacks;
};

#define AUTO_CHANNEL CLEANUP(channel_close)

void channel_close(struct channel *channel);
int channel_open(const struct session *session, const char *command, struct channel *channel, struct error *err);
int channel_write(struct channel *channel, const void *bytes, size_t length, struct error *err);

/* Waits until something happens. -ETIMEDOUT at the deadline, -EPIPE if the command or the link has ended. */
int channel_wait(struct channel *channel, int64_t deadline, struct error *err);

/* The last that the command printed, on one line, for a message. */
char *channel_last_words(const struct channel *channel);
