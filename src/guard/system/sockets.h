/* The box's sockets that wait for others: TCP ones that listen, and UDP ones without a peer. */
#pragma once

#include <sys/types.h>

#include "common/policy/address.h"

struct listening {
	struct prefix address;
	uint16_t port;
	uid_t uid;
	char name[sizeof("socket:[18446744073709551615]")]; /* what a descriptor's link in /proc reads */
};

struct sockets {
	struct listening *items;
	size_t count;
};

#define AUTO_SOCKETS CLEANUP(sockets_free)

void sockets_free(struct sockets *listeners);

/* Adds those of both address families. protocol is IPPROTO_TCP or IPPROTO_UDP. */
int sockets_listening(uint8_t protocol, struct sockets *listeners, struct error *err);

bool socket_is_loopback(const struct listening *listener);
