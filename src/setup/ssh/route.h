/*
 * How to reach a box. OpenSSH reads the owner's ssh_config (ssh -G) and libssh is handed the result,
 * because libssh misreads parts of that file.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/base/json.h"
#include "setup/command.h"
#include "setup/store/record.h"

/* What StrictHostKeyChecking says to do with a key that nobody knows. */
enum unknown_key_rule { UNKNOWN_KEY_ASK, UNKNOWN_KEY_ACCEPT, UNKNOWN_KEY_REFUSE };

struct route {
	/* What the owner gave, now or at an earlier apply. This is what a record keeps. */
	char *destination; /* the host as typed, perhaps an alias */
	bool port_given;
	struct strlist given_identities;
	char *config; /* or NULL */
	char *jump;   /* or NULL */

	/* What OpenSSH makes of it. */
	char *host;
	char *user;
	uint16_t port;
	char *known_as; /* the name in known_hosts */
	struct strlist identities;
	struct strlist certificates;
	bool identities_only;
	char *agent_socket;	    /* or NULL */
	char *proxy_jump;	    /* or NULL */
	char *proxy_command;	    /* for a shell, made from proxy_jump if there is one; or NULL */
	struct strlist known_hosts; /* the owner's files, then the system's */
	char *own_known_hosts;	    /* the one to write to, or NULL */
	bool hash_known_hosts;
	enum unknown_key_rule unknown_key;
	int timeout_s;
};

#define AUTO_ROUTE CLEANUP(route_free)

void route_free(struct route *route);

/*
 * Starts from the record's route, if there is a record and it has one. destination ([USER@]HOST[:PORT],
 * or NULL) and the command's -i, -F, -J and -p go on top. user, unless NULL, outranks all others.
 */
int route_resolve(const struct command *command, const struct record *record, const char *destination, const char *user,
		  struct route *route, struct error *err);

/* The "route" of a record. */
json_t *route_to_json(const struct route *route);

/* Adds the options of ssh that say what the owner gave: -F, -J, -i and -p. */
void route_given_options(const struct route *route, struct strlist *argv);
