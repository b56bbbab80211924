#include "guard/gate/attempt.h"

#include <string.h>
#include <sys/time.h>

#include "common/egress/rules.h"
#include "guard/gate/dns.h"
#include "guard/gate/endpoint.h"
#include "guard/gate/hello_build.h"

enum { PATIENCE_S = 8, QUERY_ID = 0x8111 };

static bool is_lookup(enum attempt_kind kind)
{
	return kind == ATTEMPT_LOOKUP || kind == ATTEMPT_LOOKUP_TCP;
}

static void write_request(enum attempt_kind kind, const char *name, struct buffer *request)
{
	AUTO_BUFFER struct buffer hello = { 0 };
	uint8_t query[DNS_PLAIN_MAX];

	if (kind == ATTEMPT_PLAIN) {
		buffer_add_text(request, "GET / HTTP/1.0\r\n\r\n");
	} else if (kind == ATTEMPT_TLS) {
		hello_build_message(&hello, name, 0);
		hello_build_record(request, hello.data, hello.length);
	} else {
		const size_t length = dns_build_query(QUERY_ID, name, DNS_A, false, query);

		if (kind == ATTEMPT_LOOKUP_TCP)
			buffer_add(request, &(uint16_t){ htons((uint16_t)length) }, 2);
		buffer_add(request, query, length);
	}
}

static bool confine(int fd, union endpoint *source)
{
	const struct timeval patience = { .tv_sec = PATIENCE_S };

	return setsockopt(fd, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof("lo")) == 0 &&
	       setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) == 0 &&
	       setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) == 0 &&
	       bind(fd, &source->any, endpoint_size(source)) == 0 &&
	       getsockname(fd, &source->any, &(socklen_t){ sizeof(*source) }) == 0;
}

json_t *attempt_make(enum attempt_kind kind, const struct prefix *from, const char *name, const struct prefix *address)
{
	const union endpoint target = endpoint_make(address, is_lookup(kind) ? DNS_PORT : TLS_PORT);
	const size_t framing = kind == ATTEMPT_LOOKUP_TCP ? 2 : 0;
	AUTO_CLOSE int fd = socket(AF_INET, (kind == ATTEMPT_LOOKUP ? SOCK_DGRAM : SOCK_STREAM) | SOCK_CLOEXEC, 0);
	AUTO_BUFFER struct buffer request = { 0 };
	union endpoint source = endpoint_make(from, 0);
	char text[ENDPOINT_TEXT_SIZE];
	struct dns_answer answer;
	uint8_t reply[2 + DNS_PLAIN_MAX];

	write_request(kind, name, &request);
	if (fd < 0 || !confine(fd, &source) || connect(fd, &target.any, endpoint_size(&target)) < 0 ||
	    send(fd, request.data, request.length, MSG_NOSIGNAL) < 0)
		return json_pack("{s:s}", "error", strerror(errno));

	const ssize_t got = recv(fd, reply, sizeof(reply), 0);

	if (got < 0 && (is_lookup(kind) || errno != ECONNRESET))
		return json_pack("{s:s}", "error", errno == EAGAIN ? "no answer" : strerror(errno));

	const bool answered = is_lookup(kind) && (size_t)got > framing &&
			      dns_parse_answer(reply + framing, (size_t)got - framing, QUERY_ID, name, DNS_A, &answer);

	return json_pack("{s:s, s:i}", "from", endpoint_format(&source, text), "addresses",
			 answered ? (int)answer.count : 0);
}
