/* The package manager, driven so that it never asks and never overwrites an edited file. */
#pragma once

#include "guard/steps/step.h"

/* These return as the helpers of step.h do. */

/* Installs those of a NULL-terminated list that are missing. Quick when none is. */
int packages_install(struct step_run *run, const char *const *names, struct error *err);

/* Installs every upgrade that removes no package. */
int packages_upgrade(struct step_run *run, struct error *err);

/* The package that makes unattended security updates; and switching those on, or leaving them as the box came. */
const char *packages_updater(const struct step_run *run);
int packages_update_unattended(struct step_run *run, bool on, struct error *err);
