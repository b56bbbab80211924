/* What the rest of the guard may ask of the firewall. */
#pragma once

#include "common/base/error.h"
#include "guard/names.h"

/* The inbound half of the saved rules. Without this file, nothing inbound is filtered. */
#define FIREWALL_INBOUND_PATH CONFIG_DIRECTORY "/inbound.json"

/* Puts the saved rules into the kernel in one batch; under QUARANTINE_PATH the agent gets no network. */
int firewall_load(struct error *err);

/* ERROR_UNSUPPORTED, naming the feature, if this kernel could not take the rules. Changes nothing. */
int firewall_check_kernel(struct error *err);
