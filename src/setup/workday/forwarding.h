/*
 * Forwarding the owner's keys for one login. Where it can be done, the box gets a key agent of our own, whose keys
 * OpenSSH has been told to use only from this box to the policy's git hosts, as the user git. That takes OpenSSH
 * 8.9 and keys that are files; otherwise the box gets the owner's whole agent, with a warning.
 */
#pragma once

#include "setup/ssh/route.h"
#include "setup/workday/box.h"

/* All zeroes forwards nothing. */
struct forwarding {
	char *setting;	 /* the value for ForwardAgent */
	char *directory; /* of our agent's socket */
	int lifeline;	 /* our agent ends when this closes; 0 if there is none */
	pid_t keeper;
};

/* Refuses unless the policy allows it, and writes every key in the ledger first. */
int forwarding_start(const struct command *command, struct box *box, const struct route *route,
		     struct forwarding *forwarding, struct error *err);
void forwarding_end(struct forwarding *forwarding);
