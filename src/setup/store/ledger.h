/*
 * Every credential that was given or forwarded to a box, never by value: ledger.json beside its record,
 * {"format":1,"entries":[{"kind","name","fingerprint","revoke","given","removed"}]}. An entry is written
 * before the credential leaves the laptop, and outlives it: removing a key does not unsay it. "removed" is
 * a time, and is missing while the credential is on the box.
 *
 * The caller of a function that changes the ledger holds the record's lock.
 */
#pragma once

#include <stdbool.h>

#include "setup/store/record.h"

/* In the file: "brokered", "plain", "deploy-key" and "forwarded". */
enum ledger_kind { LEDGER_BROKERED, LEDGER_PLAIN, LEDGER_DEPLOY_KEY, LEDGER_FORWARDED };

struct ledger_entry {
	enum ledger_kind kind;
	const char *name;
	const char *fingerprint;
	const char *revoke; /* where to revoke it: a URL or a few words */
};

const char *ledger_kind_name(enum ledger_kind kind);

/* The array of entries, oldest first; empty for a box without a ledger. */
int ledger_read(const struct record *record, json_t **entries, struct error *err);

/* Adds the entry, or renews the one that has its kind, name and fingerprint. */
int ledger_add(const struct record *record, const struct ledger_entry *entry, struct error *err);

/* Notes that what has this name has left the box. */
int ledger_note_removed(const struct record *record, const char *name, struct error *err);

/* The same for all that has the entry's name, but the entry itself. */
int ledger_note_replaced(const struct record *record, const struct ledger_entry *kept, struct error *err);

/* Notes that the box's disk was replaced, so that nothing is on it any more. */
int ledger_note_wiped(const struct record *record, struct error *err);

/* True for an entry whose credential is stored on the box now. A forwarded key never is. */
bool ledger_is_on_box(const json_t *entry);

/* One line for each entry, and where to revoke it, on standard output. */
void ledger_print_revocations(const json_t *entries);
