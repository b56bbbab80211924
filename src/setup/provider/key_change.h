/*
 * rebuild --new-key. Snapshots and a cloud's copy of the user data keep the old keys for good, so the
 * provider's state remembers them, as "retired_keys" and "retired_identities": every later rebuild may
 * need them to log in, and takes them off the box again.
 */
#pragma once

#include "setup/provider/provider.h"
#include "setup/ssh/remote.h"

/* Checks --new-key, if it is given. change becomes {"key","identity"}. */
int key_change_read(const struct hosting *hosting, json_t **change, struct error *err);

/* Notes the change, which may be NULL, and the present identities in the operation. */
int key_change_plan(struct hosting *hosting, json_t *change, struct error *err);

/* The keys that root of a new system gets. */
void key_change_wanted(const struct hosting *hosting, struct strlist *keys);

/* The identities for logins during the rebuild; none if the route's own will do. */
void key_change_identities(const struct hosting *hosting, struct strlist *identities);

/* Puts the new key, if there is one, in the record's policy, from where apply takes it to the box. */
void key_change_adopt(struct hosting *hosting);

/* True if the new disk may have come up with keys that are retired. */
bool key_change_pending(const struct hosting *hosting);

/* Takes every other key from the admin and from root, if this connection proves that a wanted one works. */
int key_change_sweep(const struct hosting *hosting, struct remote *remote, struct error *err);

/* After apply has proved the new key: tells the provider, and leaves the route only the present identities. */
int key_change_finish(struct hosting *hosting, struct error *err);
