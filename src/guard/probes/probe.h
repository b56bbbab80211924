/*
 * A check is an attempt made as the agent, with a control that shows the attempt could have worked.
 * A family declares its checks and runs them in a process of its own, as root, beside the other
 * families. A declared check that is never reported ends "unknown", whatever the reason.
 */
#pragma once

#include "common/policy/policy.h"
#include "common/report/check.h"
#include "guard/system/account.h"
#include "guard/system/distro.h"

struct probe_run {
	const struct policy *policy; /* the laptop's when it asks, the stored one under the timer */
	const struct distro *distro;
	struct account agent;
	const json_t *arguments;	  /* of the "verify" request; NULL under the timer */
	int output;			  /* where probe_report() writes */
	bool quarantined;		  /* the agent is meant to have no network and no login */
	gid_t groups[ACCOUNT_GROUPS_MAX]; /* what a login would give the agent */
	size_t group_count;
	int slice; /* cgroup.procs of a scope in the agent's slice, or -1 */
};

struct probe_check {
	const char *id;
	const char *fix; /* what the owner should do when it does not pass */
};

struct probe_family {
	const struct probe_check *checks; /* ends with a NULL id */
	void (*run)(struct probe_run *run);
};

/* Also callable inside probe_as_agent(). Of several reports for one id, the worst stands. */
PRINTF_LIKE(4, 5)
void probe_report(struct probe_run *run, const char *id, enum check_status status, const char *format, ...);

/*
 * Runs attempt in a child that has the agent's uid, groups and limits and that the agent cannot trace,
 * and gives back what it returns (result may be NULL). Fails if the child cannot start, dies or overruns.
 */
int probe_as_agent(struct probe_run *run, json_t *(*attempt)(struct probe_run *run, void *context), void *context,
		   json_t **result, struct error *err);

/* What that child does first, for a family that has to fork for itself. Negative, with errno, on failure. */
int probe_become_agent(const struct probe_run *run);

/* Reports each of a table's checks as unknown, for a failure that stopped them all. */
void probe_report_unable(struct probe_run *run, const struct probe_check *checks, const struct error *err);

/* As process_run(), with the identity of probe_as_agent(), no terminal and a clean environment. */
int probe_program(struct probe_run *run, const char *const *argv, struct process_result *result, struct error *err);

/* Reports nothing if there are no findings; else fails the check with "what: first, second and 3 more". */
bool probe_report_findings(struct probe_run *run, const char *id, const char *what, const struct strlist *findings);

extern const struct probe_family probes_network;  /* packets, marks and loopback */
extern const struct probe_family probes_routes;	  /* others who would send on the agent's behalf */
extern const struct probe_family probes_firewall; /* the rules in the kernel, and at the next boot */
extern const struct probe_family probes_gate;
extern const struct probe_family probes_limits;
extern const struct probe_family probes_broker;
