/*
 * The credentials that the owner has given the box. They are state, not policy: the steps derive the broker's
 * and the tools' configuration from them, and a rebuilt box has none.
 *
 *   broker/NAME.json    {"format":1,"host","port","header","prefix","value"}, which only root can read
 *   secrets/NAME        a plain secret, the agent's and 0600
 *   repos/NAME/         "key", which the agent can read but not change, "key.pub" and "repo.json"
 */
#pragma once

#include "common/base/json.h"
#include "guard/names.h"

#define VAULT_BROKERED STATE_DIRECTORY "/broker"
#define VAULT_PLAIN STATE_DIRECTORY "/secrets"
#define VAULT_REPOS STATE_DIRECTORY "/repos"
#define VAULT_KNOWN_HOSTS STATE_DIRECTORY "/forge_known_hosts"

/* What HAProxy reads the keys from: root's, and the broker's to read. SELinux would keep it out of /var/lib. */
#define VAULT_BROKER_KEYS CONFIG_DIRECTORY "/broker.map"

#define BROKER_CONFIG_PATH CONFIG_DIRECTORY "/broker.cfg"
#define BROKER_UNIT "agentbox-broker.service"

/* The entries of one of the three directories, less what an interrupted write has left. */
int vault_names(const char *directory, struct strlist *names, struct error *err);

/* An object that has each brokered secret under its name, in the order of the names. */
int vault_read_brokered(json_t **secrets, struct error *err);

/* The URL at which the agent reaches a brokered secret's host, for the caller to free. */
char *vault_base_url(const char *name);
