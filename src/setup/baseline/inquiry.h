#pragma once

#include "setup/baseline/drift.h"
#include "setup/ssh/remote.h"

/* Explains what can be. If packages have changed, this asks the box for dpkg's side of it. */
int inquiry_run(struct remote *remote, const struct record *record, bool renewed, struct drift *drift,
		struct error *err);
