/* What packages.c needs of a package manager, and the one thing that it offers them. */
#pragma once

#include "guard/steps/step.h"

struct package_manager {
	/* Adds the packages to install so that all of names, which are Debian's or its own, are there. */
	int (*find_missing)(struct step_run *run, const char *const *names, struct strlist *missing, struct error *err);
	int (*install)(struct step_run *run, const struct strlist *names, struct error *err);
	int (*count_upgrades)(struct step_run *run, size_t *count, struct error *err);
	int (*upgrade)(struct step_run *run, struct error *err);

	/* Unattended security updates: the package, its settings, and the timers that run it. */
	const char *updater;
	int (*configure_updater)(struct step_run *run, bool on, struct error *err);
	const char *const *updater_timers;
};

extern const struct package_manager package_manager_apt;
extern const struct package_manager package_manager_dnf;

enum { PACKAGES_NOTICE_MS = 5000, PACKAGES_TIMEOUT_MS = 60 * 60 * 1000 };

/* process_check() for a program that may take long: its latest line is shown as progress. */
int packages_run(struct step_run *run, const char *doing, struct process process, struct error *err);
