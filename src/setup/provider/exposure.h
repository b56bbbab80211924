/* What rebuild --exposed does while the old disk is still there. */
#pragma once

#include "setup/provider/provider.h"
#include "setup/ssh/remote.h"
#include "setup/workday/work.h"

/*
 * Quarantines the agent, fills work, and saves the egress log and the drift report beside the record.
 * A box that will not help, or a NULL remote, stops nothing. exposure becomes
 * {"evidence":DIRECTORY, "saved":[files], "ledger":[entries], "files":[paths], "files_checked":BOOL}.
 */
int exposure_contain(const struct hosting *hosting, struct remote *remote, struct work *work, json_t **exposure,
		     struct error *err);

/* Says what to revoke and where, unless exposure is NULL or the output is JSON. */
void exposure_print(const struct hosting *hosting, const json_t *exposure);
