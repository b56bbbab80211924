/*
 * The gate's socket for root. A message is one JSON object, and each request gets one answer:
 *
 *   {"op":"status"}                 {"settings":digest,"outdated":bool,"log_lost":bool,"connections":N,"limit":N},
 *                                   after the gate has read its file again if that changed, and has written out
 *                                   its log. An outdated gate needs a restart
 *   {"op":"name","address":TEXT}    {"name":the name that was last resolved to it, or ""}
 *   {"op":"watch"}                  as status; the events of rehearsals follow, each with its client as "from"
 */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

#define GATE_UNIT "agentbox-gate.service"
#define GATE_CONTROL_PATH "/run/agentbox-gate/control"

enum { CONTROL_MESSAGE_MAX = 4096, CONTROL_PATIENCE_MS = 5000 };

/* A descriptor, or a negative errno. */
int control_connect(struct error *err);

/* Never blocks. Takes the reference. */
bool control_send(int fd, json_t *message);

int control_receive(int fd, int timeout_ms, json_t **message, struct error *err);

/* One request on a connection of its own. Takes the reference. */
int control_ask(json_t *request, int timeout_ms, json_t **answer, struct error *err);
