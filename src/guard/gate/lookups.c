#include "guard/gate/lookups.h"

#include <event2/event_struct.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

enum { DATAGRAMS_PER_TURN = 32, STREAM_IDLE_S = 10, QUERY_MAX = 1024 };

/* A TCP client. Each of its queries is answered when it can be, as RFC 7766 allows. */
struct stream {
	struct gate *gate;
	struct event event;
	union endpoint peer;
	size_t users; /* its reader, and each open lookup */
	size_t length;
	uint8_t bytes[2 + QUERY_MAX];
};

struct lookup {
	struct gate *gate;
	struct origin origin;
	int fd;
	union endpoint peer;
	struct stream *stream; /* NULL for a datagram */
	struct dns_question question;
	struct host_wait wait;
};

static sa_family_t family_asked(const struct lookup *lookup)
{
	return lookup->question.type == DNS_A ? AF_INET : AF_INET6;
}

static void reply(const struct lookup *lookup, const struct dns_answer *answer)
{
	uint8_t framed[2 + DNS_PLAIN_MAX];
	const size_t length = dns_build_answer(&lookup->question, answer, framed + 2);

	framed[0] = (uint8_t)(length >> 8);
	framed[1] = (uint8_t)length;
	if (!lookup->stream)
		sendto(lookup->fd, framed + 2, length, 0, &lookup->peer.any, endpoint_size(&lookup->peer));
	else if (send(lookup->fd, framed, 2 + length, MSG_NOSIGNAL) != (ssize_t)(2 + length))
		shutdown(lookup->fd, SHUT_RDWR);
}

static void record(const struct lookup *lookup, enum verdict verdict, const struct prefix *address,
		   const struct egress_entry *rule)
{
	const struct claim claim = { lookup->question.name,
				     address ? *address : (struct prefix){ 0 },
				     { TLS_PORT, true } };
	struct egress_entry remedy;

	gate_record(lookup->gate, &lookup->origin,
		    &(struct log_event){ .protocol = "dns",
					 .name = claim.name,
					 .address = claim.address,
					 .port = DNS_PORT,
					 .allowed = verdict == VERDICT_ALLOWED || verdict == VERDICT_UNRESOLVED,
					 .reason = verdict_reason(verdict),
					 .entry = judge_remedy(&lookup->gate->judge, &claim, verdict, &remedy) ? &remedy
													       : NULL,
					 .rule = rule });
}

static void answer_from(const struct lookup *lookup, const struct host *host)
{
	struct judge *judge = &lookup->gate->judge;
	struct dns_answer answer;
	size_t kept = 0;

	host_answer(host, family_asked(lookup), &answer);
	for (size_t i = 0; i < answer.count; i++)
		if (!judge_is_private(judge, &answer.addresses[i]) ||
		    judge_lists_address(judge, &answer.addresses[i], ANY_PORT))
			answer.addresses[kept++] = answer.addresses[i];
	if (kept == 0 && answer.count > 0)
		record(lookup, VERDICT_PRIVATE, &answer.addresses[0], NULL);
	else
		record(lookup, answer.code == DNS_NOERROR ? VERDICT_ALLOWED : VERDICT_UNRESOLVED, NULL, NULL);
	answer.count = kept;
	reply(lookup, &answer);
}

static void release_stream(struct stream *stream)
{
	if (!stream || --stream->users > 0)
		return;
	close(event_get_fd(&stream->event));
	stream->gate->dns_stream_count--;
	free(stream);
}

static void on_resolved(void *context, struct host *host)
{
	struct lookup *lookup = context;

	answer_from(lookup, host);
	release_stream(lookup->stream);
	lookup->gate->lookup_count--;
	free(lookup);
}

static void resolve(const struct lookup *asked)
{
	struct host *host = hosts_get(asked->origin.hosts, asked->question.name);

	if (host_is_current(host, family_asked(asked))) {
		answer_from(asked, host);
		return;
	}
	if (asked->gate->lookup_count == LOOKUPS_MAX) {
		reply(asked, &(struct dns_answer){ .code = DNS_SERVFAIL });
		return;
	}

	struct lookup *lookup = xmalloc(sizeof(*lookup));

	*lookup = *asked;
	lookup->wait = (struct host_wait){ .done = on_resolved, .context = lookup };
	lookup->gate->lookup_count++;
	if (lookup->stream)
		lookup->stream->users++;
	if (!hosts_look_up(lookup->origin.hosts, host, family_asked(lookup), &lookup->wait))
		on_resolved(lookup, host);
}

/* Development servers use names such as app.localhost, which RFC 6761 has every resolver answer itself. */
static void answer_localhost(const struct lookup *lookup)
{
	static const struct dns_answer v4 = { .count = 1, .addresses = { { AF_INET, 32, { 127, 0, 0, 1 } } } };
	static const struct dns_answer v6 = { .count = 1, .addresses = { { AF_INET6, 128, { [15] = 1 } } } };

	reply(lookup, lookup->question.type == DNS_A ? &v4 : &v6);
}

/* After a refusal libc tries the name again below each search domain, which is not a host that anyone wants. */
static bool is_search_retry(const struct gate *gate, const char *name)
{
	for (size_t i = 0; i < REFUSED_NAMES_MAX; i++) {
		const char *refused = gate->refused_names[i];
		const size_t length = strlen(refused);

		if (length > 0 && text_starts(name, refused) && name[length] == '.' &&
		    strlist_has(&gate->upstream.search, name + length + 1))
			return true;
	}
	return false;
}

static void refuse(const struct lookup *lookup, const struct egress_entry *rule)
{
	struct gate *gate = lookup->gate;
	const char *name = lookup->question.name;
	const enum verdict unlisted =
		rules_name_valid(name) && rules_name_public(name) ? VERDICT_UNLISTED : VERDICT_BAD_NAME;

	if (!is_search_retry(gate, name)) {
		memcpy(gate->refused_names[gate->refused_name_count++ % REFUSED_NAMES_MAX], name, DNS_NAME_SIZE);
		record(lookup, rule ? VERDICT_DENIED : unlisted, NULL, rule);
	}
	reply(lookup, &(struct dns_answer){ .code = DNS_NXDOMAIN });
}

static bool handle(struct lookup *lookup, const uint8_t *message, size_t length)
{
	const char *name = lookup->question.name;
	struct egress_entry rule;

	if (!dns_parse_query(message, length, &lookup->question))
		return false;
	lookup->origin = gate_origin(lookup->gate, &lookup->peer);
	if (text_ends(name, REHEARSAL_DOMAIN) && !lookup->origin.rehearsed)
		lookup->origin = (struct origin){ &lookup->gate->rehearsed_hosts[REHEARSE_PUBLIC], true, lookup->peer };

	const bool local = text_equal(name, "localhost") || text_ends(name, ".localhost");
	const enum name_standing standing = rules_name_standing(&lookup->gate->judge.settings.rules, name, &rule);

	if (!local && standing != NAME_ALLOWED)
		refuse(lookup, standing == NAME_DENIED ? &rule : NULL);
	else if (lookup->question.type != DNS_A && lookup->question.type != DNS_AAAA)
		reply(lookup, &(struct dns_answer){ .code = DNS_NOERROR });
	else if (local)
		answer_localhost(lookup);
	else
		resolve(lookup);
	return true;
}

void lookups_receive(struct gate *gate, int fd)
{
	uint8_t message[QUERY_MAX];

	for (int i = 0; i < DATAGRAMS_PER_TURN; i++) {
		struct lookup lookup = { .gate = gate, .fd = fd };
		const ssize_t got = recvfrom(fd, message, sizeof(message), 0, &lookup.peer.any,
					     &(socklen_t){ sizeof(lookup.peer) });

		if (got < 0)
			return;
		handle(&lookup, message, (size_t)got);
	}
}

/* Handles every whole query that has arrived. False if one is malformed or too long. */
static bool take_queries(struct stream *stream, int fd)
{
	while (stream->length >= 2) {
		struct lookup lookup = { .gate = stream->gate, .fd = fd, .peer = stream->peer, .stream = stream };
		const size_t size = (size_t)stream->bytes[0] << 8 | stream->bytes[1];

		if (stream->length < 2 + size)
			return size <= QUERY_MAX;
		if (!handle(&lookup, stream->bytes + 2, size))
			return false;
		stream->length -= 2 + size;
		memmove(stream->bytes, stream->bytes + 2 + size, stream->length);
	}
	return true;
}

static void on_stream(evutil_socket_t fd, UNUSED short what, void *context)
{
	struct stream *stream = context;
	const ssize_t got = recv(fd, stream->bytes + stream->length, sizeof(stream->bytes) - stream->length, 0);

	stream->length += got > 0 ? (size_t)got : 0;
	if (got > 0 && take_queries(stream, fd))
		return;
	event_del(&stream->event);
	release_stream(stream);
}

void lookups_accept(struct gate *gate, int fd, const union endpoint *peer, UNUSED const union endpoint *destination)
{
	if (gate->dns_stream_count == DNS_STREAMS_MAX) {
		socket_reset(fd);
		return;
	}

	struct stream *stream = xmalloc(sizeof(*stream));

	*stream = (struct stream){ .gate = gate, .peer = *peer, .users = 1 };
	gate->dns_stream_count++;
	event_assign(&stream->event, gate->base, fd, EV_READ | EV_PERSIST, on_stream, stream);
	event_add(&stream->event, &(struct timeval){ .tv_sec = STREAM_IDLE_S });
}
