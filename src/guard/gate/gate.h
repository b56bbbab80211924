/*
 * The gate. The firewall redirects the agent's DNS, and its TCP to listed ports, to this one process and
 * thread, which has no privilege and no secret.
 *
 * It must never pass on a byte of a query other than a listed name, never dial an address that it did not
 * resolve for a listed name unless the policy lists that address, and never let one client's input end or
 * stall another's connection. When in doubt it refuses; when it cannot read its settings it exits, and the
 * agent has no network.
 */
#pragma once

#include <sys/stat.h>

#include "guard/egress/log_writer.h"
#include "guard/egress/needed.h"
#include "guard/gate/hosts.h"
#include "guard/gate/judge.h"
#include "guard/gate/rehearsal.h"

enum { GATE_CONNECTIONS_MAX = 8192, GATE_REHEARSALS_MAX = 64, REFUSED_NAMES_MAX = 8 };

struct gate {
	struct event_base *base;
	struct judge judge;
	struct upstream upstream;
	struct hosts hosts;
	struct hosts rehearsed_hosts[REHEARSAL_COUNT];
	struct prefix rehearsal_sources[REHEARSAL_COUNT];
	struct log_writer *allowed;
	struct log_writer *denied;
	struct needed *needed;

	LIST_HEAD(, connection) connections;
	size_t connection_count;
	size_t connection_limit;
	size_t greeting_bytes; /* read from clients that are not yet relayed */
	size_t lookup_count;
	size_t dns_stream_count;
	char refused_names[REFUSED_NAMES_MAX][DNS_NAME_SIZE]; /* the last few, in a ring */
	size_t refused_name_count;
	LIST_HEAD(, controller) controllers;

	struct stat settings_file;
	struct stat resolver_file;
	struct error failure; /* why the loop was ended */
};

/* Who is asking: the agent, or a rehearsal. */
struct origin {
	struct hosts *hosts;
	bool rehearsed;
	union endpoint peer;
};

struct origin gate_origin(struct gate *gate, const union endpoint *peer);
void gate_record(struct gate *gate, const struct origin *origin, const struct log_event *event);

/* Reads the settings and resolv.conf again if they have changed. False if the gate has to stop. */
bool gate_refresh(struct gate *gate);
