/* The text of an authorized_keys file. */
#pragma once

#include <stdbool.h>

#include "common/base/strlist.h"
#include "guard/system/account.h"

/* Each of these strings is for the caller to free. */
char *authorized_keys_path(const struct account *account);
char *authorized_keys_text(const struct strlist *keys);

/* True if text lists the key that is on this line, whatever the options and comments of either. */
bool authorized_keys_has(const char *text, const char *line);
