/* The little that agentbox keeps in the agent's home. All of it is done as the agent. */
#pragma once

#include "guard/names.h"
#include "guard/workday/agent_call.h"

#define HOME_ENVIRONMENT_PATH CONFIG_DIRECTORY "/agent.sh"
#define HOME_NOTE_PATH CONFIG_DIRECTORY "/AGENTS.md"

/*
 * Has the shell's start-up files read the environment, and links the note where agents look for it. With "dry"
 * in the request it only looks. The result gets "changes", and "notes" for what could not be done.
 */
agent_task home_furnish;

/* Gives an emptied home what a new one has, and furnishes it. */
agent_task home_renew;

/* True if the home holds anything that a new one does not. */
bool home_is_used(const struct account *agent);
