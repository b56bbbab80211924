/* The differences between a stored inventory and one that is arriving. Only they are held in memory. */
#pragma once

#include "common/inventory/fact.h"
#include "setup/baseline/storage.h"

struct change {
	enum fact_kind kind;
	char *subject;
	char *before; /* the fact, or NULL if it was added */
	char *after;  /* NULL if it was removed */
	bool explained;
	char *reason; /* or NULL. An unexplained change has one too if it follows from another */
};

struct drift {
	struct storage_reader baseline; /* all zeroes to compare with nothing, and find nothing */
	const struct policy *policy;
	struct change *changes; /* in the order of an inventory */
	size_t count;
	size_t bytes;
	size_t omitted;		 /* changes that there was no room for */
	size_t facts;		 /* that the box has now */
	struct strlist unread;	 /* the present facts of what the box could not read */
	struct strlist work;	 /* the present facts of the agent's work */
	struct strlist skeleton; /* the present facts of what useradd copies into a new home */
	char *agent_uid;	 /* or NULL */
};

#define AUTO_DRIFT CLEANUP(drift_free)

void drift_free(struct drift *drift);

/* Takes the box's next fact. */
int drift_feed(struct drift *drift, const char *fact, struct error *err);
/* Call it after the last one. */
int drift_finish(struct drift *drift, struct error *err);

/* The change with this encoded subject, or NULL. */
struct change *drift_find(const struct drift *drift, enum fact_kind kind, const char *subject);

/* The fact as it is, or as it last was. */
const char *change_fact(const struct change *change);
/* True if the field is the same on both sides, where a missing fact has no fields. */
bool change_keeps(const struct change *change, const char *field);
/* Gives the reason, unless the change is explained already. */
PRINTF_LIKE(3, 4) void change_attribute(struct change *change, bool explained, const char *format, ...);
