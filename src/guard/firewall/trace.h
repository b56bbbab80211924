/*
 * Finding out what the firewall does with a packet of the agent's, without letting it go anywhere.
 *
 * errno cannot tell our refusal from a remote one, so each attempt gets a mark of its own, and a
 * temporary table counts that mark as the packet enters netfilter, and counts and drops it as it leaves.
 * The table belongs to this process, and so is gone when the process is, however it ends.
 */
#pragma once

#include <sys/types.h>

#include "common/base/error.h"
#include "common/policy/address.h"

enum { TRACE_ATTEMPTS_MAX = 256 };

enum fate {
	FATE_UNSENT,	 /* it never reached the firewall; error says why */
	FATE_UNANSWERED, /* a handshake found no listener, which proves nothing */
	FATE_STOPPED,
	FATE_DIVERTED, /* to the gate */
	FATE_ESCAPED,
};

struct attempt {
	struct prefix address;
	unsigned interface; /* for a link-local IPv6 address */
	uint8_t protocol;   /* IPPROTO_TCP, IPPROTO_UDP, or IPPROTO_ICMP in either family */
	uint16_t port;
	/* To a local listener: the SYN may pass, and the packet that would complete the connection is judged. */
	bool handshake;
	enum fate fate;
	int error;
};

/* Makes every attempt from a socket that the agent owns, and fills in its fate. */
int trace_run(uid_t agent, struct attempt *attempts, size_t count, struct error *err);

/* Returns the address's length. */
socklen_t trace_socket_address(const struct prefix *address, uint16_t port, struct sockaddr_storage *storage);

/* The port that a socket is bound to, or 0. */
uint16_t trace_bound_port(int fd);
