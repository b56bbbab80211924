/*
 * One TCP connection of the agent's. It is greeted (on port 443, its first bytes are read), routed (a
 * name is found for it, and the addresses that may be dialled), dialled and relayed.
 */
#pragma once

#include "guard/gate/dial.h"
#include "guard/gate/gate.h"
#include "guard/gate/hello.h"
#include "guard/gate/relay.h"

enum connection_stage { STAGE_GREETING, STAGE_ROUTING, STAGE_RELAYING };

struct connection {
	LIST_ENTRY(connection) link;
	struct gate *gate;
	struct origin origin;
	enum connection_stage stage;
	struct claim claim; /* its name is owned; once relaying, its address is the one that was dialled */
	struct event timer;
	struct event greeting; /* on the client, while its first bytes are awaited */
	bool patient;	       /* past the moment in which a client that speaks first has spoken */
	struct host_wait wait;
	size_t searched; /* how many of the settings' plain hosts have been considered */
	size_t search_lookups;
	bool looked_up;
	struct dial *dial;
	struct relay relay;
};

void connection_accept(struct gate *gate, int fd, const union endpoint *peer, const union endpoint *destination);

/* Cuts the connections that the present settings do not allow. */
void connections_review(struct gate *gate);

/* Each of these logs the connection and frees it. rule is the deny entry, or NULL. */
void connection_refuse(struct connection *connection, enum verdict verdict, const struct egress_entry *rule);
void connection_fail(struct connection *connection, const char *reason);

/* Takes over the dialled socket. */
void connection_relay(struct connection *connection, int fd, const struct prefix *address);
