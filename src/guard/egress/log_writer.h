/*
 * Appends events to one file of the egress log, within bounds. The first event of a kind is written at
 * once, and its repeats as one line a second. Lines beyond the rate are counted, and the count is logged.
 */
#pragma once

#include <event2/event.h>

#include "common/base/json.h"
#include "common/policy/entry.h"

enum { LOG_LINES_PER_SECOND = 20, LOG_LINES_BURST = 500 };

/* The strings other than name must be constants, or outlive the writer. */
struct log_event {
	const char *protocol;  /* "tcp", "udp", "dns", ... */
	const char *name;      /* any bytes; NULL or "" for none */
	struct prefix address; /* family 0 for none */
	uint16_t port;
	bool allowed;
	const char *reason;
	uint64_t sent;
	uint64_t received;
	const struct egress_entry *entry; /* the allow entry that would lift a denial, or NULL */
	const struct egress_entry *rule;  /* the deny entry that caused it, or NULL */
};

struct log_writer;

/* source is "gate" or "firewall". A file that cannot be written loses events, and is tried again. */
struct log_writer *log_writer_new(struct event_base *base, const char *path, const char *source);
void log_writer_free(struct log_writer *writer);

void log_writer_add(struct log_writer *writer, const struct log_event *event);

/* Writes the repeats that are waiting. */
void log_writer_flush(struct log_writer *writer);

/* The event as the log holds it, stamped with the present time. */
json_t *log_event_to_json(const struct log_event *event, const char *source);
