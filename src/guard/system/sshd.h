/* The box's OpenSSH server: what we ask of it, what it really does, and where it listens. */
#pragma once

#include "common/base/strlist.h"
#include "common/policy/policy.h"
#include "guard/system/distro.h"

#define SSHD_CONFIG_PATH "/etc/ssh/sshd_config"
#define SSHD_DROP_IN_DIRECTORY SSHD_CONFIG_PATH ".d"
#define SSHD_DROP_IN_PATH SSHD_DROP_IN_DIRECTORY "/00-agentbox.conf"

/* The fields of $SSH_CONNECTION. */
enum sshd_connection_field { SSHD_CLIENT_ADDRESS, SSHD_CLIENT_PORT, SSHD_SERVER_ADDRESS, SSHD_SERVER_PORT };

/* A field of the login that started this process, for the caller to free; NULL without one. */
char *sshd_connection(enum sshd_connection_field field);

/* The lines of sshd -T for a login by user from address; with a NULL user, the global ones. */
int sshd_settings(const char *user, const char *address, struct strlist *settings, struct error *err);

/* Adds the value of each line with this lower-case keyword. */
void sshd_values(const struct strlist *settings, const char *keyword, struct strlist *values);

/* A list of patterns as ssh_config(5) has it: one must match, and no negated one. */
bool sshd_list_matches(const char *list, const char *name);

/*
 * Adds a sentence for each setting that is not ours for root, the admin or the agent, naming the file
 * that overrides it if one does. Makes no login. Fails only if sshd could not be asked.
 */
int sshd_audit(const struct policy *policy, struct strlist *problems, struct error *err);

/* Adds the TCP ports on which SSH is served to the outside, sorted. There is at least one. */
int sshd_ports(const struct distro *distro, struct strlist *ports, struct error *err);

/* The two ways in which sshd comes by a port that its configuration does not name. */
bool sshd_socket_has_port(const struct distro *distro, const char *port);
bool sshd_has_port_option(void);

/* Fails if the configuration on disk is one that sshd refuses, or one without this login's address and port. */
int sshd_check_reloadable(const struct distro *distro, struct error *err);

/* Has a running sshd read its configuration again, and starts one that has died. Sessions stay up. */
int sshd_reload(const struct distro *distro, bool wait, struct error *err);

/* The same by a new daemon. */
int sshd_restart(const struct distro *distro, bool wait, struct error *err);
