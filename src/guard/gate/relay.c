/*
 * Both sockets are watched edge-triggered for as long as they live, so moving bytes needs no change to
 * the poll set. The price is that an end counts as readable, or writable, until a call says otherwise.
 */
#include "guard/gate/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#include "common/base/alloc.h"

enum { PIPE_SIZE = 512 << 10, SPARE_PIPES_MAX = 4, COPY_SIZE = 32 << 10, ROUNDS_PER_TURN = 4 };

struct relay_pipe {
	int fds[2];
	size_t held;
};

static struct {
	struct relay_pipe *spare[SPARE_PIPES_MAX];
	size_t spare_count;
	size_t open;
} pipes;

static struct relay_pipe *take_pipe(void)
{
	int fds[2];

	if (pipes.spare_count > 0)
		return pipes.spare[--pipes.spare_count];
	if (pipes.open == RELAY_PIPES_MAX || pipe2(fds, O_NONBLOCK | O_CLOEXEC) < 0)
		return NULL;

	struct relay_pipe *pipe = xmalloc(sizeof(*pipe));

	*pipe = (struct relay_pipe){ { fds[0], fds[1] }, 0 };
	fcntl(fds[0], F_SETPIPE_SZ, PIPE_SIZE);
	pipes.open++;
	return pipe;
}

static void release_pipe(struct relay_end *end)
{
	struct relay_pipe *pipe = TAKE(end->pipe);

	if (!pipe)
		return;
	if (pipe->held == 0 && pipes.spare_count < SPARE_PIPES_MAX) {
		pipes.spare[pipes.spare_count++] = pipe;
		return;
	}
	close(pipe->fds[0]);
	close(pipe->fds[1]);
	free(pipe);
	pipes.open--;
}

/* These take the result of a read or a write. They, and all below that return bool, are false if it broke. */

static bool note_read(struct relay_end *from, ssize_t got)
{
	from->ended = got == 0;
	from->readable = got > 0;
	return got >= 0 || errno == EAGAIN;
}

static bool note_write(struct relay_end *from, struct relay_end *to, ssize_t put)
{
	to->writable = put > 0;
	from->bytes += put > 0 ? (uint64_t)put : 0;
	return put >= 0 || errno == EAGAIN;
}

static bool send_opening(struct relay *relay, struct relay_end *from, struct relay_end *to)
{
	const ssize_t put = send(to->fd, relay->opening.data, relay->opening.length, MSG_NOSIGNAL);

	if (put == (ssize_t)relay->opening.length)
		buffer_free(&relay->opening);
	else if (put > 0)
		buffer_drop(&relay->opening, (size_t)put);
	return note_write(from, to, put);
}

/* Takes from the socket only what the other accepted, so nothing has to be kept. */
static bool copy(struct relay_end *from, struct relay_end *to)
{
	char bytes[COPY_SIZE];
	const ssize_t got = recv(from->fd, bytes, sizeof(bytes), MSG_PEEK);

	if (got <= 0)
		return note_read(from, got);

	const ssize_t put = send(to->fd, bytes, (size_t)got, MSG_NOSIGNAL);

	return note_write(from, to, put) && (put <= 0 || recv(from->fd, bytes, (size_t)put, MSG_TRUNC) == put);
}

static bool drain_pipe(struct relay_end *from, struct relay_end *to)
{
	/* The last bytes wait for the FIN that is about to follow them, and share its packet. */
	const unsigned flags = SPLICE_F_NONBLOCK | (from->closing ? SPLICE_F_MORE : 0);
	const ssize_t put = splice(from->pipe->fds[0], NULL, to->fd, NULL, from->pipe->held, flags);
	const bool sound = note_write(from, to, put);

	from->pipe->held -= put > 0 ? (size_t)put : 0;
	if (from->pipe->held == 0)
		release_pipe(from);
	return sound;
}

static bool move(struct relay_end *from, struct relay_end *to)
{
	from->pipe = take_pipe();
	if (!from->pipe)
		return copy(from, to);

	const ssize_t got = splice(from->fd, NULL, from->pipe->fds[1], NULL, PIPE_SIZE, SPLICE_F_NONBLOCK);
	const bool sound = note_read(from, got);

	if (got <= 0) {
		release_pipe(from);
		return sound;
	}
	from->pipe->held = (size_t)got;
	return drain_pipe(from, to);
}

static bool has_work(const struct relay *relay, enum relay_side side)
{
	const struct relay_end *from = &relay->ends[side];

	return relay->ends[!side].writable && !from->ended &&
	       (from->readable || from->pipe || (side == RELAY_CLIENT && relay->opening.length > 0));
}

static bool pump(struct relay *relay, enum relay_side side)
{
	struct relay_end *from = &relay->ends[side];
	struct relay_end *to = &relay->ends[!side];
	bool sound = true;

	for (int round = 0; sound && has_work(relay, side); round++) {
		if (round == ROUNDS_PER_TURN) {
			event_active(&from->event, 0, 0);
			break;
		}
		if (side == RELAY_CLIENT && relay->opening.length > 0)
			sound = send_opening(relay, from, to);
		else
			sound = from->pipe ? drain_pipe(from, to) : move(from, to);
		if (from->ended && !to->ended)
			shutdown(to->fd, SHUT_WR);
	}
	return sound;
}

/* Leaves the client unreadable until its first byte has been looked at. */
static bool passes_screen(struct relay *relay)
{
	struct relay_end *client = &relay->ends[RELAY_CLIENT];
	unsigned char first = 0;

	if (relay->refused_opening == 0 || !client->readable)
		return true;
	if (recv(client->fd, &first, 1, MSG_PEEK) < 0 && errno == EAGAIN) {
		client->readable = false;
		return true;
	}
	if (first == relay->refused_opening)
		return false;
	relay->refused_opening = 0;
	return true;
}

static void advance(struct relay *relay)
{
	if (!passes_screen(relay))
		relay->done(relay->context, RELAY_SCREENED);
	else if (!pump(relay, RELAY_SERVER) || !pump(relay, RELAY_CLIENT))
		relay->done(relay->context, RELAY_BROKEN);
	else if (relay->ends[RELAY_CLIENT].ended && relay->ends[RELAY_SERVER].ended)
		relay->done(relay->context, RELAY_CLOSED);
}

static bool has_failed(int fd)
{
	int failure = 0;

	return getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof(failure) }) < 0 || failure != 0;
}

static void on_event(evutil_socket_t fd, short what, void *context)
{
	struct relay *relay = context;
	struct relay_end *end = &relay->ends[fd == relay->ends[RELAY_SERVER].fd];

	/* Nothing reads an end that has ended, so this is the only news of its peer's going. */
	if (end->ended && (what & EV_READ) && has_failed(fd)) {
		relay->done(relay->context, RELAY_BROKEN);
		return;
	}
	end->readable = end->readable || (what & EV_READ);
	end->writable = end->writable || (what & EV_WRITE);
	end->closing = end->closing || (what & EV_CLOSED);
	advance(relay);
}

void relay_start(struct relay *relay, struct event_base *base)
{
	for (size_t side = 0; side < ARRAY_SIZE(relay->ends); side++) {
		struct relay_end *end = &relay->ends[side];

		end->writable = true;
		event_assign(&end->event, base, end->fd, EV_READ | EV_WRITE | EV_CLOSED | EV_ET | EV_PERSIST, on_event,
			     relay);
		event_add(&end->event, NULL);
	}
	advance(relay);
}

void relay_stop(struct relay *relay)
{
	for (size_t side = 0; side < ARRAY_SIZE(relay->ends); side++) {
		event_del(&relay->ends[side].event);
		release_pipe(&relay->ends[side]);
	}
}
