/* A git host that is reached by SSH, and its keys as the laptop knows them. */
#pragma once

#include "common/policy/entry.h"
#include "setup/ssh/route.h"

/* A repository's address, in the form in which the box clones it. */
struct forge_url {
	struct egress_entry host; /* a name and port, without TLS */
	char *url;
	char *path; /* "org/repo", without ".git" */
};

void forge_url_free(struct forge_url *url);

/* Reads USER@HOST:PATH, ssh://USER@HOST:PORT/PATH, or https://HOST/PATH, which stands for the same over SSH. */
int forge_url_parse(const char *text, struct forge_url *url, struct error *err);

/* Where a deploy key is registered, and later revoked, for the caller to free. */
char *forge_key_page(const struct forge_url *url);

/* The host as known_hosts names it, for the caller to free. */
char *forge_known_as(const struct egress_entry *host);

/* How the owner's ssh would reach the host. */
int forge_route(const struct command *command, const struct record *record, const struct egress_entry *host,
		struct route *route, struct error *err);

/* Adds the keys ("TYPE BASE64") that the record has pinned for the host or, failing that, those in known_hosts. */
int forge_known_keys(const struct record *record, const struct egress_entry *host, const struct route *route,
		     struct strlist *keys, struct error *err);

/*
 * As forge_known_keys(), but an unknown host is asked for its keys, which --forge-key, the owner or
 * StrictHostKeyChecking must then accept. Pins them under "forges" in the record, which the caller saves.
 */
int forge_pin(const struct command *command, struct record *record, const struct egress_entry *host,
	      struct strlist *keys, struct error *err);
