/* Whether a privileged program is as a package installed it. */
#pragma once

#include "common/base/strlist.h"

/* Adds "PATH (why not)" for each of the paths that is not. */
void packaged_find_strays(const struct strlist *paths, struct strlist *strays);

/* True while dpkg is at work, when files and its database may disagree. */
bool packaged_in_flux(void);
