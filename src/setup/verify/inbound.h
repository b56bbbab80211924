/*
 * The inbound check. The box listens on a port that should be closed, and the laptop knocks there and at
 * the box's real services, at the very address of its SSH connection, while the guard does the rest.
 */
#pragma once

#include <poll.h>
#include <stdint.h>
#include <sys/socket.h>

#include "common/base/digest.h"
#include "common/report/check.h"

#define CHECK_ID_INBOUND "inbound.ports"

/* The canary is tried more than once, so that one lost packet does not pass for a firewall. */
enum { INBOUND_CANARY_KNOCKS = 3, INBOUND_KNOCKS_MAX = 64 };

struct inbound {
	struct sockaddr_storage peer;
	socklen_t peer_length;
	struct pollfd knocks[INBOUND_KNOCKS_MAX];
	uint16_t ports[INBOUND_KNOCKS_MAX];
	size_t count;
	char token[TOKEN_HEX_SIZE];
	int64_t asked;	 /* when the request left */
	int64_t due;	 /* when an answer to a knock would be here */
	json_t *settled; /* the check, if it ended before any knock */
};

#define AUTO_INBOUND CLEANUP(inbound_free)

void inbound_free(struct inbound *inbound);

/* Call it just before the request. False if the SSH connection on this socket does not go straight to the box. */
bool inbound_begin(struct inbound *inbound, int ssh_socket);

/* The on_item of the request, with a struct inbound as context. */
int inbound_knock(void *context, json_t *canary, struct error *err);

json_t *inbound_conclude(struct inbound *inbound);
