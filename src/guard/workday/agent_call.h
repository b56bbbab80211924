/* Doing part of a request as the agent, which is how root goes below a path that the agent controls. */
#pragma once

#include "guard/request.h"
#include "guard/system/account.h"

typedef int agent_task(struct request *request, const struct account *agent, struct error *err);

/* The account that the request's "user" names. Never root. */
int agent_of_request(const struct request *request, struct account *agent, struct error *err);

/*
 * Runs the task in a child that is the agent, outside the agent's slice and so also under quarantine. It may
 * send items and progress; what it puts in request->result and err comes back. A child that is killed or
 * stopped, as the agent's processes could do, is a failure.
 */
int agent_call(struct request *request, const struct account *agent, agent_task *task, struct error *err);

/* ERROR_REFUSED while the agent is quarantined; what names the action that is refused. */
int agent_check_not_quarantined(const char *what, struct error *err);
