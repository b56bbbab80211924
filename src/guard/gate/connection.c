#include "guard/gate/connection.h"

#include <netinet/tcp.h>

#include "common/base/alloc.h"
#include "guard/gate/route.h"

enum { SPEAK_FIRST_MS = 250, GREETING_MS = 10000, ROUTING_MS = 30000, LASTING_MS = 2000 };
enum { KEEPALIVE_IDLE_S = 60, KEEPALIVE_INTERVAL_S = 30, KEEPALIVE_PROBES = 10 };
enum { GREETING_READ_SIZE = 16 << 10, GREETING_BYTES_MAX = 16 << 20 };

static int client_of(const struct connection *connection)
{
	return connection->relay.ends[RELAY_CLIENT].fd;
}

static void set_timer(struct connection *connection, long milliseconds)
{
	evtimer_add(&connection->timer, (&(struct timeval){ milliseconds / 1000, milliseconds % 1000 * 1000 }));
}

static void record(const struct connection *connection, struct log_event event)
{
	event.protocol = "tcp";
	event.name = connection->claim.name;
	event.address = connection->claim.address;
	event.port = connection->claim.service.port;
	gate_record(connection->gate, &connection->origin, &event);
}

static struct log_event with_bytes(const struct connection *connection, struct log_event event)
{
	event.sent = connection->relay.ends[RELAY_CLIENT].bytes;
	event.received = connection->relay.ends[RELAY_SERVER].bytes;
	return event;
}

static void end_greeting(struct connection *connection)
{
	if (connection->stage != STAGE_GREETING)
		return;
	event_del(&connection->greeting);
	connection->stage = STAGE_ROUTING;
}

static void release(struct connection *connection, bool reset)
{
	end_greeting(connection);
	if (connection->stage == STAGE_RELAYING)
		relay_stop(&connection->relay);
	else
		connection->gate->greeting_bytes -= connection->relay.opening.length;
	for (size_t side = 0; side < ARRAY_SIZE(connection->relay.ends); side++) {
		const int fd = connection->relay.ends[side].fd;

		if (fd >= 0 && reset)
			socket_reset(fd);
		else if (fd >= 0)
			close(fd);
	}
	event_del(&connection->timer);
	host_wait_cancel(&connection->wait);
	dial_cancel(connection->dial);
	buffer_free(&connection->relay.opening);
	LIST_REMOVE(connection, link);
	connection->gate->connection_count--;
	free((char *)connection->claim.name);
	free(connection);
}

void connection_refuse(struct connection *connection, enum verdict verdict, const struct egress_entry *rule)
{
	/* A client shows this as "access denied", where a bare reset looks like a fault worth retrying. */
	static const uint8_t alert[] = { 21, 3, 3, 0, 2, 2, 49 };
	const bool explain = connection->claim.service.tls && connection->stage != STAGE_RELAYING;
	struct egress_entry remedy;
	const struct log_event event = {
		.reason = verdict_reason(verdict),
		.entry = judge_remedy(&connection->gate->judge, &connection->claim, verdict, &remedy) ? &remedy : NULL,
		.rule = verdict == VERDICT_DENIED ? rule : NULL,
	};

	record(connection, with_bytes(connection, event));
	if (explain)
		send(client_of(connection), alert, sizeof(alert), MSG_NOSIGNAL);
	release(connection, !explain);
}

void connection_fail(struct connection *connection, const char *reason)
{
	record(connection, with_bytes(connection, (struct log_event){ .allowed = true, .reason = reason }));
	release(connection, true);
}

static void on_relayed(void *context, enum relay_outcome outcome)
{
	struct connection *connection = context;

	if (outcome == RELAY_SCREENED) {
		connection_refuse(connection, VERDICT_STALLED, NULL);
	} else if (outcome == RELAY_BROKEN) {
		connection_fail(connection, "reset");
	} else {
		record(connection, with_bytes(connection, (struct log_event){ .allowed = true, .reason = "closed" }));
		release(connection, false);
	}
}

void connection_relay(struct connection *connection, int fd, const struct prefix *address)
{
	struct gate *gate = connection->gate;
	struct egress_entry rule;

	connection->claim.address = *address;
	connection->relay.ends[RELAY_SERVER].fd = fd;

	/* The lists may have changed while it was dialled. */
	const enum verdict verdict = judge_claim(&gate->judge, &connection->claim, &rule);

	if (verdict != VERDICT_ALLOWED) {
		connection_refuse(connection, verdict, &rule);
		return;
	}
	if (judge_lists_address(&gate->judge, address, connection->claim.service.port))
		needed_add_address(gate->needed, address, connection->claim.service.port);
	else
		needed_add_name(gate->needed, connection->claim.name, connection->claim.service);
	gate->greeting_bytes -= connection->relay.opening.length;
	connection->stage = STAGE_RELAYING;
	connection->relay.done = on_relayed;
	connection->relay.context = connection;
	set_timer(connection, LASTING_MS);
	relay_start(&connection->relay, gate->base);
}

static void begin_routing(struct connection *connection)
{
	end_greeting(connection);
	set_timer(connection, ROUTING_MS);
	route_connection(connection);
}

static void take_greeting(struct connection *connection)
{
	const struct buffer *opening = &connection->relay.opening;
	char name[HELLO_NAME_SIZE];
	const enum hello_result result = hello_parse((const uint8_t *)opening->data, opening->length, name);

	if (result == HELLO_INCOMPLETE && connection->gate->greeting_bytes > GREETING_BYTES_MAX) {
		connection_refuse(connection, VERDICT_LIMIT, NULL);
	} else if (result == HELLO_INCOMPLETE) {
		event_add(&connection->greeting, NULL);
	} else if (result == HELLO_MALFORMED) {
		connection_refuse(connection, VERDICT_MALFORMED, NULL);
	} else {
		connection->claim.service.tls = result != HELLO_NOT_TLS;
		connection->claim.name = result == HELLO_NAMED ? xstrdup(name) : NULL;
		begin_routing(connection);
	}
}

static void on_greeting(evutil_socket_t fd, UNUSED short what, void *context)
{
	struct connection *connection = context;
	char bytes[GREETING_READ_SIZE];
	const ssize_t got = recv(fd, bytes, sizeof(bytes), 0);

	if (got > 0) {
		buffer_add(&connection->relay.opening, bytes, (size_t)got);
		connection->gate->greeting_bytes += (size_t)got;
		take_greeting(connection);
	} else if (got < 0 && errno == EAGAIN) {
		event_add(&connection->greeting, NULL);
	} else if (connection->relay.opening.length > 0) {
		connection_refuse(connection, VERDICT_MALFORMED, NULL);
	} else {
		/* A client that races two addresses drops the loser unused. It asked for nothing. */
		release(connection, true);
	}
}

/*
 * A client that is still silent may be waiting for its server to speak, where no ClientHello is needed.
 * The self-test always speaks first: if it is silent, the box is busy.
 */
static void on_greeting_timer(struct connection *connection)
{
	if (connection->patient) {
		connection_refuse(connection, VERDICT_STALLED, NULL);
	} else if (connection->relay.opening.length == 0 && !connection->origin.rehearsed &&
		   route_expects_plain(connection)) {
		begin_routing(connection);
	} else {
		connection->patient = true;
		set_timer(connection, GREETING_MS);
	}
}

/* Nothing times a stream out. Keepalives hold it open through NAT, and notice a peer that has gone. */
static void note_lasting(const struct connection *connection)
{
	for (size_t side = 0; side < ARRAY_SIZE(connection->relay.ends); side++) {
		const int fd = connection->relay.ends[side].fd;

		socket_set(fd, SOL_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S);
		socket_set(fd, SOL_TCP, TCP_KEEPINTVL, KEEPALIVE_INTERVAL_S);
		socket_set(fd, SOL_TCP, TCP_KEEPCNT, KEEPALIVE_PROBES);
		socket_set(fd, SOL_SOCKET, SO_KEEPALIVE, 1);
	}
	record(connection, (struct log_event){ .allowed = true, .reason = "open" });
}

static void on_timer(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct connection *connection = context;

	if (connection->stage == STAGE_GREETING)
		on_greeting_timer(connection);
	else if (connection->stage == STAGE_ROUTING)
		connection_fail(connection, "the server does not answer");
	else
		note_lasting(connection);
}

void connection_accept(struct gate *gate, int fd, const union endpoint *peer, const union endpoint *destination)
{
	struct connection *connection = xcalloc(1, sizeof(*connection));

	connection->gate = gate;
	connection->origin = gate_origin(gate, peer);
	connection->claim.address = endpoint_address(destination);
	connection->claim.service.port = endpoint_port(destination);
	connection->relay.ends[RELAY_CLIENT].fd = fd;
	connection->relay.ends[RELAY_SERVER].fd = -1;
	evtimer_assign(&connection->timer, gate->base, on_timer, connection);
	event_assign(&connection->greeting, gate->base, fd, EV_READ, on_greeting, connection);
	LIST_INSERT_HEAD(&gate->connections, connection, link);

	/* The self-test has a few places of its own, so that a busy agent cannot make it fail. */
	const size_t limit = gate->connection_limit + (connection->origin.rehearsed ? GATE_REHEARSALS_MAX : 0);

	if (++gate->connection_count > limit) {
		connection_refuse(connection, VERDICT_LIMIT, NULL);
	} else if (connection->claim.service.port == TLS_PORT) {
		set_timer(connection, SPEAK_FIRST_MS);
		on_greeting(fd, EV_READ, connection);
	} else {
		begin_routing(connection);
	}
}

void connections_review(struct gate *gate)
{
	struct connection *next = NULL;
	struct egress_entry rule;

	for (struct connection *connection = LIST_FIRST(&gate->connections); connection; connection = next) {
		next = LIST_NEXT(connection, link);
		if (connection->stage != STAGE_RELAYING)
			continue;

		const enum verdict verdict = judge_claim(&gate->judge, &connection->claim, &rule);

		if (verdict != VERDICT_ALLOWED)
			connection_refuse(connection, verdict, &rule);
	}
}
