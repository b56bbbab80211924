/*
 * One walk of the local disks, as root, for what the checks then try as the agent: files that root runs
 * or obeys and whose mode leaves a doubt, and programs that run with more than their caller's rights.
 * It follows no link into a directory, and goes nowhere that the agent could not.
 */
#pragma once

#include "guard/system/account.h"

enum walk_area { AREA_AGENTBOX, AREA_SUDOERS, AREA_CRON, AREA_UNITS, AREA_PROGRAMS, AREA_CONFIG, AREA_COUNT };

/* How many levels of the agent's own directories are looked at: its trees have no bound. */
enum { WALK_AGENT_LEVELS = 3 };

struct walk {
	const struct account *agent;
	bool areas_only; /* look for no privileged programs */

	struct strlist doubtful[AREA_COUNT];
	struct strlist reached[AREA_COUNT]; /* doubtful too, outside the area: a link, unit or cron job leads there */
	struct strlist setuid;		    /* and setgid */
	struct strlist capable;
	struct strlist missed; /* directories that could not be read */
	size_t entries;
};

#define AUTO_WALK CLEANUP(walk_free)

void walk_free(struct walk *walk);
void walk_run(struct walk *walk);

/* Adds those of the area's top files and directories that exist. */
void walk_area_roots(enum walk_area area, struct strlist *paths);
