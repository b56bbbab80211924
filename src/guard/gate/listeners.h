/* The gate's sockets on 127.0.0.1 and ::1. */
#pragma once

#include "guard/gate/gate.h"

int listeners_open(struct gate *gate, struct error *err);
