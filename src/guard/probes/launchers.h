/* The programs that a unit file or a crontab has root run. */
#pragma once

#include "common/base/strlist.h"

/* Adds the absolute paths that look like a program, a script or its environment. The path says which kind the text is.
 */
void launchers_parse(const char *path, const char *text, struct strlist *programs);

/* launchers_parse() for a file. One that is neither kind, or cannot be read, adds nothing. */
void launchers_read(const char *path, struct strlist *programs);
