/* Files in the agent's home that look like credentials. Only their names ever leave the box. */
#pragma once

#include "common/base/strlist.h"

/*
 * Adds the paths, relative to home, of private keys in .ssh and of the files where well-known tools keep
 * their logins. Call it as the agent: it follows that user's links. Cheap: it walks no tree.
 *
 * credentials_find() is what has no business on a box: private keys, and cloud, cluster and forge logins.
 * credentials_find_logins() is what a working agent may need, but must be revoked after an exposure: the
 * coding agents' own logins and registry tokens.
 */
void credentials_find(const char *home, struct strlist *paths);
void credentials_find_logins(const char *home, struct strlist *paths);

/* True for a file name that suggests a secret wherever it lies, such as .env or server.key. */
bool credentials_name_suggests(const char *name);
