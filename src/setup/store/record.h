/*
 * What the laptop knows of a box: $XDG_STATE_HOME/agentbox/NAME/record.json, with larger things in
 * files beside it. Members that this version does not know are kept as they are.
 *
 *   name, created, applied    applied is missing until an apply has run to its end
 *   route                     {destination, host, port, identities, config, jump}: see ssh/route.h
 *   admin                     the user that later runs log in as
 *   host_key                  "TYPE BASE64", the pin
 *   system, guard             the box's distribution, and the digest of the guard that we installed
 *   policy                    as resolved, with the login keys filled in
 *   overlay                   {allow, deny}: what those verbs have added to the policy
 *   managed                   the files that our steps wrote: see steps/step.h in the guard
 */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"
#include "common/base/json.h"
#include "common/policy/policy.h"

struct record {
	char *name;
	char *directory;
	json_t *json;
	bool stored; /* it was read from disk */
	int lock;    /* a descriptor, or 0 */
};

#define AUTO_RECORD CLEANUP(record_free)

void record_free(struct record *record);

/* ERROR_USAGE unless the name is safe in a path, an ssh_config and a command line. */
int record_check_name(const char *name, struct error *err);

/* The directory of all records, for the caller to free. It may not exist yet. */
char *record_store_directory(void);

/* The names of all records, sorted. */
int record_list(struct strlist *names, struct error *err);

/* Reads the record with this name or address. Without one: -ENOENT, as ERROR_USAGE. */
int record_open(const char *box, struct record *record, struct error *err);

/* The same, by name alone, or by address alone; port 0 is any. */
int record_open_name(const char *name, struct record *record, struct error *err);
int record_open_at(const char *host, unsigned port, struct record *record, struct error *err);

/* A record that is not on disk until record_save(). */
int record_new(const char *name, struct record *record, struct error *err);

/*
 * Waits until no other run holds the record, then reads it again; the lock lasts until record_free().
 * Take it before changing record->json.
 */
int record_lock(struct record *record, struct error *err);
int record_save(const struct record *record, struct error *err);
int record_remove(const struct record *record, struct error *err);

/* The path of a file beside the record, for the caller to free. */
char *record_path(const struct record *record, const char *file);

/* The policy in force: the recorded one with the overlay on top. */
int record_policy(const struct record *record, struct policy *policy, struct error *err);
/* Puts the record's overlay on top of any policy. */
void record_overlay_onto(const struct record *record, struct policy *policy);
