#pragma once

#include "setup/command.h"

void help_overview(const struct verb *const *verbs);
void help_verb(const struct verb *verb);
void help_version(void);
