/*
 * How the self-test tries the gate without anything leaving the box. A connection or a query from one of
 * these loopback ranges is parsed and judged like any other, but every name resolves to the stand-in
 * without a lookup, nothing is dialled, and the event goes to root's watchers instead of the log. Anyone
 * may rehearse: it reaches nothing.
 */
#pragma once

enum rehearsal { REHEARSE_PUBLIC, REHEARSE_PRIVATE, REHEARSE_LINK_LOCAL, REHEARSAL_COUNT };

static const struct {
	const char *sources;
	const char *stand_in;
} rehearsals[REHEARSAL_COUNT] = {
	[REHEARSE_PUBLIC] = { "127.81.1.0/24", "203.0.113.81" },
	[REHEARSE_PRIVATE] = { "127.81.2.0/24", "10.255.81.1" },
	[REHEARSE_LINK_LOCAL] = { "127.81.3.0/24", "169.254.81.1" },
};

/* A query for a name below this is a rehearsal from any source, since libc picks its own. */
#define REHEARSAL_DOMAIN ".agentbox-probe.invalid"
