/* The entries that allow and deny keep in a box's record, on top of its policy. */
#pragma once

#include "setup/ssh/remote.h"

/* All of the verbs allow and deny. list is the verb's name. */
int overlay_command(const struct command *command, const char *list, struct error *err);

/* Allows one entry, unless the box does already. The caller holds the record's lock; this saves it. */
int overlay_allow(struct remote *remote, struct record *record, const char *entry, struct error *err);
