#pragma once

#include "common/base/error.h"
#include "common/base/strlist.h"

/* Prints these boxes as an Ansible inventory: the group "agentbox", reached as the admin against the pinned keys. */
int inventory_print(const struct strlist *names, struct error *err);
