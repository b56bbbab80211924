/* The denials of the egress log, grouped by what would lift them. The events may come from a box that lies. */
#pragma once

#include "common/egress/rules.h"

/* True for one name or one address, as against a wildcard or a range. */
bool entry_is_single(const struct egress_entry *entry);

bool event_is_denial(const json_t *event);

/* "name", or else "address", or else "-". */
const char *event_subject(const json_t *event);

/*
 * The command that would lift this denial, or NULL. It never names more than one host or address to allow,
 * whatever the event says.
 */
char *denial_command(const json_t *event, const char *box);

/* True if the rules now allow what the event's entry names. */
bool denial_is_lifted(const json_t *event, const struct rules *rules);

/* Adds an event to groups, an object. A group is its last event, with "first" and the sums of its amounts. */
void denials_add(json_t *groups, const json_t *event);

/* The groups as an array, the one that last happened last, each with "lifted" and any "command". */
json_t *denials_list(json_t *groups, const struct rules *rules, const char *box);
