/* Policies as the owner writes them: see agentbox-policy(5). All failures are ERROR_POLICY. */
#pragma once

#include "common/policy/policy.h"

/*
 * Reads a built-in policy ("default", "ports", "offline"; NULL means "default") or a file, with all that
 * it extends, and puts the presets' hosts in egress.allow. Runs no program and prints nothing.
 */
int policy_read(const char *name_or_path, struct policy *policy, struct strlist *warnings, struct error *err);

/* Gives the npm preset, if it wants a host, the one that this machine's npm is configured with. */
void policy_ask_npm(struct policy *policy, struct strlist *warnings);

/* policy_read() and policy_ask_npm(), with the warnings printed. */
int policy_load(const char *name_or_path, struct policy *policy, struct error *err);

/* True while the npm preset is in force and has no host. */
bool policy_wants_npm_registry(const struct policy *policy);

/*
 * Gives the npm preset its host, if it wants one: from a URL that the box reported, or from the
 * egress.npm_registry of the recorded policy. NULL or "" fails with a message, fit for a warning, that
 * says that neither machine has npm. So does anything but one public host.
 */
int policy_set_npm_registry(struct policy *policy, const char *registry, struct error *err);

/* Adds the names of the presets in force through which anyone can publish data. */
void policy_publishing_presets(const struct policy *policy, struct strlist *names);

/* Adds a line, such as "egress.allow gains example.com", for each way in which after is less strict. */
void policy_widenings(const struct policy *before, const struct policy *after, struct strlist *lines);

/* Adds the lines of a policy file that gives every key, and reads back as this policy. */
void policy_lines(const struct policy *policy, struct strlist *lines);
