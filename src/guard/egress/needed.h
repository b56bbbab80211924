/*
 * The entries that the agent has really used: each destination that it reached, once. Unlike the rest of
 * the log this is never rotated, so no flood pushes an entry out. It starts afresh when "*" is allowed.
 *
 * The file has a line for each {"entry":TEXT}, {"learning":BOOL} and {"incomplete":TEXT}.
 */
#pragma once

#include "common/egress/rules.h"

/* One domain's names cannot use up the whole list. */
enum { NEEDED_MAX = 10000, NEEDED_PER_DOMAIN_MAX = 500 };

struct needed;

/* path must outlive the result. */
struct needed *needed_open(const char *path);
void needed_free(struct needed *needed);

void needed_set_learning(struct needed *needed, bool learning);
void needed_add_name(struct needed *needed, const char *name, struct service service);
void needed_add_address(struct needed *needed, const struct prefix *address, uint16_t port);
