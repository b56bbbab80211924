/*
 * How a box stands, as far as the laptop has heard. These are members of its record:
 *
 *   verified      the summary (common/report/summary.h) of the last verify from this laptop
 *   selftest      {last, last_failure, timer}: what the box last said of its own runs
 *   quarantine    {since, reason}, or null
 */
#pragma once

#include "common/report/check.h"
#include "setup/command.h"
#include "setup/store/record.h"

/* The members that a box's report changes. */
json_t *standing_from_report(const json_t *box_report);

/* Takes the record's lock, sets the members and saves it. A failure is a warning: the result is still good. */
void standing_save(struct record *record, json_t *members);

/* Asks the box, for the members "selftest" and "quarantine". */
int standing_fetch(const struct command *command, struct record *record, json_t **members, struct error *err);

/* A summary of the newest result, from either side, with a stopped timer as a failure. NULL if there is none. */
json_t *standing_latest(const json_t *record);

/* {"name","host","port","admin","agent","system","mode","applied","selftest","quarantine"}, for list and status. */
json_t *standing_describe(const struct record *record);

/* "passed 5 minutes ago", or "FAILED 2 hours ago: net.ipv6". For the caller to free. */
char *standing_words(const json_t *summary);
