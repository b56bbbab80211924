/* The gate's decisions. A new connection, each address that it could dial, and a reload all ask here. */
#pragma once

#include "guard/gate/settings.h"

enum verdict {
	VERDICT_ALLOWED,
	VERDICT_UNLISTED,
	VERDICT_DENIED,
	VERDICT_PRIVATE,
	VERDICT_WRONG_ADDRESS,
	VERDICT_UNRESOLVED,
	VERDICT_BAD_NAME,
	VERDICT_NO_NAME,
	VERDICT_NOT_TLS,
	VERDICT_MALFORMED,
	VERDICT_STALLED,
	VERDICT_LIMIT,
};

/* The reason, as the log gives it. */
const char *verdict_reason(enum verdict verdict);

struct judge {
	struct gate_settings settings;
	struct prefix *own; /* the box's addresses */
	size_t own_count;
	int64_t own_expires;
};

/* Where a connection goes, and by what name. */
struct claim {
	const char *name; /* NULL for none */
	struct prefix address;
	struct service service;
};

/*
 * Whether the lists allow it. That the address is the name's is for the caller to establish.
 * With VERDICT_DENIED rule gets the deny entry, unless it is NULL.
 */
enum verdict judge_claim(struct judge *judge, const struct claim *claim, struct egress_entry *rule);

/* True if an entry lists the address itself, so that no name is needed. port may be ANY_PORT. */
bool judge_lists_address(struct judge *judge, const struct prefix *address, uint16_t port);

/* True for private and metadata addresses and the box's own, which no name opens. */
bool judge_is_private(struct judge *judge, const struct prefix *address);

/* The allow entry that would lift a refusal of this claim, if there is one that is wise to suggest. */
bool judge_remedy(struct judge *judge, const struct claim *claim, enum verdict verdict, struct egress_entry *entry);
