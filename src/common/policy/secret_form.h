/* What the names around a secret may be. They go into paths, URLs and the broker's configuration. */
#pragma once

#include <stdbool.h>

enum { SECRET_NAME_MAX = 64, SECRET_VALUE_MAX = 8192 };

/* For a secret or a header: letters, digits, '-' and '_', starting with a letter. */
bool secret_name_valid(const char *name);

/* For the directory of a checkout: dots too, and it may start with a digit. */
bool secret_directory_valid(const char *name);
