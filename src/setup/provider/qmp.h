/* One command to a running QEMU, over its machine protocol. */
#pragma once

#include "common/base/json.h"

/* In the machine's directory. */
#define QMP_SOCKET "qmp"

/* Takes the reference to arguments. */
int qmp_execute(const char *directory, const char *command, json_t *arguments, struct error *err);
