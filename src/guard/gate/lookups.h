/* The agent's DNS server. A listed name gets its public addresses; any other gets NXDOMAIN from here. */
#pragma once

#include "guard/gate/gate.h"

enum { LOOKUPS_MAX = 1024, DNS_STREAMS_MAX = 128 };

/* Answers the datagrams that wait on a listening socket. */
void lookups_receive(struct gate *gate, int fd);

/* Takes over a TCP connection. */
void lookups_accept(struct gate *gate, int fd, const union endpoint *peer, const union endpoint *destination);
