/* Reaching a recorded box with the owner's own ssh, trusting the pinned host key and no other. */
#pragma once

#include "setup/ssh/route.h"

/* Adds "ssh" and its options for a login as route->user. The caller adds its own, "--" and route->destination. */
int openssh_argv(const struct route *route, const struct record *record, struct strlist *argv, struct error *err);

/* Adds the lines of an ssh_config entry that does the same, without the Host line. */
int openssh_config(const struct route *route, const struct record *record, struct strlist *lines, struct error *err);

/* Brings the known_hosts file beside the record, which both of those name, in line with the pin. */
int openssh_write_pin(const struct record *record, struct error *err);
