/* Proving that the owner can get in: a new connection, a login as the admin with a key, and sudo. */
#pragma once

#include "setup/apply/access.h"

/* Once SSH is closed, only keys may be on offer. */
int proof_make(const struct access *access, const struct policy *policy, bool closed, struct error *err);

/* A proof that a child makes while the box does other work. All zeroes is none. */
struct proof {
	pid_t child;
	int reason;
};

/* If no child can start, proof stays as it is. */
void proof_begin(struct proof *proof, const struct access *access, const struct policy *policy);
int proof_finish(struct proof *proof, struct error *err);
void proof_cancel(struct proof *proof);
