/* A box's egress log, on the laptop. */
#pragma once

#include "setup/ssh/remote.h"

struct egress_fetch {
	bool denied_only;
	bool follow;
	/* Gets each event, borrowed, in order of time. NULL asks for none. */
	int (*on_event)(void *context, json_t *event, struct error *err);
	void *context;
};

/* result gets {"needed":[entries], "incomplete":[domains]}, and may be NULL. */
int egress_fetch(struct remote *remote, struct egress_fetch *fetch, json_t **result, struct error *err);

/* The whole log as {"format":1, "events":[...], "needed":[...], "incomplete":[...]}, fit for json_write_file(). */
int egress_fetch_all(struct remote *remote, json_t **log, struct error *err);
