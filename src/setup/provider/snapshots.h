/*
 * The snapshots in a record, oldest first. Each is {"id","name","taken","baseline","used"}, and holds what
 * the record said of the disk at that time: "host_key", "admin", "keys", "guard" and "managed".
 */
#pragma once

#include "setup/provider/provider.h"

/* A new one, without its id, of the box as the record has it. */
json_t *snapshots_describe(const struct hosting *hosting, const char *baseline, bool used);

/* The newest, or with clean the newest from before the agent worked; NULL if there is none. Borrowed. */
json_t *snapshots_newest(const struct hosting *hosting, bool clean);

/* The one with this id or name. Borrowed. */
int snapshots_find(const struct hosting *hosting, const char *wanted, json_t **snapshot, struct error *err);

/* Puts the record and the baseline back to the snapshot's time, or with NULL to before any apply. */
int snapshots_roll_back(struct hosting *hosting, const json_t *snapshot, struct error *err);

/* What a report says of one; JSON's null for NULL. */
json_t *snapshots_summary(const json_t *snapshot);
