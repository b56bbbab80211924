/* The gate's end of the socket in control.h. */
#pragma once

#include "guard/gate/gate.h"

enum { CONTROLLERS_MAX = 64 };

int controllers_listen(struct gate *gate, struct error *err);

/* Sends the event of a rehearsal to those who watch. */
void controllers_tell(struct gate *gate, const struct origin *origin, const struct log_event *event);
