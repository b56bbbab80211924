/* A rebuild from the moment that the owner has agreed to it. */
#pragma once

#include "setup/provider/provider.h"

/*
 * Goes on from where the operation stands, and returns the exit status that the checks and the comparison
 * call for. report becomes apply's. The operation is left for the caller to end; its "drift" is the report
 * of a comparison that failed.
 *
 * It starts with "snapshot" (none for a reinstall), "user" to log in as, and what first_boot_make() and
 * key_change_plan() note.
 */
int rebuild_carry_out(struct hosting *hosting, json_t **report, struct error *err);
