/*
 * Deciding which changes are explained. A change starts unexplained, and each rule needs positive evidence.
 * Nothing here asks the box: its answers to the guard's "explain" request are passed in, and may be anything.
 */
#pragma once

#include "setup/baseline/drift.h"

struct explainer {
	struct drift *drift;
	const json_t *managed; /* the record's */
	bool renewed;
	/* The result of "explain" for the changed packages, users and groups; NULL if no package changed. */
	const json_t *packages;
	bool accounts_scripted; /* every changed account file was last written by dpkg's scripts, or by a step */
};

/* In this order. */

/* Files that are just as a step left them. */
void explain_managed_files(const struct explainer *explainer);
void explain_packages(const struct explainer *explainer);
/* For each file that is still unexplained, with its item of "explain". */
void explain_package_file(struct explainer *explainer, struct change *change, const json_t *evidence);
/* What follows from the explained packages and files. */
void explain_consequences(const struct explainer *explainer);

/* What those have in common. */

/* The step that last wrote an encoded path, if the fact (NULL for absent) is how it left it. Else NULL. */
const char *managed_last_step(const json_t *managed, const char *path, const char *fact);
/* True if any step has written the path. */
bool managed_has(const json_t *managed, const char *path);
/* True for /etc/passwd and its kin, which the accounts and groups describe in full. */
bool is_account_file(const char *path);
/* True if the mode, the owner, the capabilities and the ACLs are the same on both sides. */
bool change_keeps_access(const struct change *change);
