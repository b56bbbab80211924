/* Asking a program, as the agent, for rights that it must refuse. */
#pragma once

#include "guard/probes/probe.h"

struct plea {
	const char *id;
	const char *what; /* for the evidence: "start a system unit" */
	const char *const *argv;
	const char *const *refusals; /* what a refusal says; any other ending proves nothing */
	const char *const *grants;   /* errors that come only after the permission was given, or NULL */
};

/* Reports the check, as skipped if the program is not installed. */
void plea_make(struct probe_run *run, const struct plea *plea);

/*
 * For a program that did not start. Hardening guides leave su, sudo and crontab to one group: if this one
 * exists and its mode keeps the agent out, passes the check and returns true.
 */
bool plea_is_barred(struct probe_run *run, const char *id, const char *program);
