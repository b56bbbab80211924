/*
 * From the data of table.h to libnftnl's objects. Attributes are set just as the kernel reports them,
 * defaults included, so that an object read back describes itself in the same words as the one sent.
 */
#pragma once

#include <libnftnl/chain.h>
#include <libnftnl/rule.h>

#include "guard/firewall/table.h"

/* The caller frees both with libnftnl. */
struct nftnl_chain *encode_chain(const struct table *table, const struct chain *chain);
struct nftnl_rule *encode_rule(const struct table *table, const struct chain *chain, const struct rule *rule);

/* All that decides what an object does, as one line to compare, for the caller to free. */
char *encode_describe_chain(const struct nftnl_chain *chain);
char *encode_describe_rule(struct nftnl_rule *rule);

/* Gives back what libnftnl allocated, and ends the process if it could not, as xmalloc() does. */
void *encode_allocated(void *object);
