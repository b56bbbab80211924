#include "guard/gate/judge.h"

#include <ifaddrs.h>
#include <stdio.h>

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "guard/gate/endpoint.h"

enum { OWN_ADDRESSES_MS = 1000 };

const char *verdict_reason(enum verdict verdict)
{
	static const char *const reasons[] = {
		[VERDICT_ALLOWED] = "listed",
		[VERDICT_UNLISTED] = "not listed",
		[VERDICT_DENIED] = "on the deny list",
		[VERDICT_PRIVATE] = "private address",
		[VERDICT_WRONG_ADDRESS] = "not an address of that name",
		[VERDICT_UNRESOLVED] = "the name does not resolve",
		[VERDICT_BAD_NAME] = "not a public host name",
		[VERDICT_NO_NAME] = "TLS without a name",
		[VERDICT_NOT_TLS] = "not TLS",
		[VERDICT_MALFORMED] = "malformed ClientHello",
		[VERDICT_STALLED] = "no ClientHello in time",
		[VERDICT_LIMIT] = "too many connections",
	};

	return reasons[verdict];
}

static void read_own_addresses(struct judge *judge)
{
	struct ifaddrs *all = NULL;

	if (clock_left(judge->own_expires) > 0 || getifaddrs(&all) < 0)
		return;
	judge->own_count = 0;
	judge->own_expires = clock_ms() + OWN_ADDRESSES_MS;
	for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
		if (!one->ifa_addr || (one->ifa_addr->sa_family != AF_INET && one->ifa_addr->sa_family != AF_INET6))
			continue;
		judge->own = xreallocarray(judge->own, judge->own_count + 1, sizeof(*judge->own));
		judge->own[judge->own_count++] = endpoint_address((const union endpoint *)one->ifa_addr);
	}
	freeifaddrs(all);
}

static bool is_among(const struct prefix *address, const struct prefix *ranges, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (prefix_contains(&ranges[i], address))
			return true;
	return false;
}

static bool is_own_or_metadata(struct judge *judge, const struct prefix *address)
{
	read_own_addresses(judge);
	return is_among(address, judge->own, judge->own_count) ||
	       is_among(address, judge->settings.metadata, judge->settings.metadata_count);
}

bool judge_is_private(struct judge *judge, const struct prefix *address)
{
	return !prefix_is_public(address) || is_own_or_metadata(judge, address);
}

bool judge_lists_address(struct judge *judge, const struct prefix *address, uint16_t port)
{
	const struct rules *rules = &judge->settings.rules;

	return rules_list_address(rules, address, port, false) &&
	       (!is_own_or_metadata(judge, address) || rules_list_address(rules, address, port, true));
}

enum verdict judge_claim(struct judge *judge, const struct claim *claim, struct egress_entry *rule)
{
	const struct rules *rules = &judge->settings.rules;
	const uint16_t port = claim->service.port;

	if (rules_deny_address(rules, &claim->address, port, rule) ||
	    (claim->name && rules_deny_name(rules, claim->name, port, rule)))
		return VERDICT_DENIED;
	if (judge_lists_address(judge, &claim->address, port))
		return VERDICT_ALLOWED;
	if (judge_is_private(judge, &claim->address))
		return VERDICT_PRIVATE;
	if (!claim->name)
		return claim->service.tls ? VERDICT_NO_NAME : VERDICT_UNLISTED;
	if (rules_list_name(rules, claim->name, claim->service))
		return VERDICT_ALLOWED;
	return rules_name_valid(claim->name) ? VERDICT_UNLISTED : VERDICT_BAD_NAME;
}

bool judge_remedy(struct judge *judge, const struct claim *claim, enum verdict verdict, struct egress_entry *entry)
{
	*entry = (struct egress_entry){ .kind = ENTRY_ADDRESS, .address = claim->address, .port = claim->service.port };
	if (verdict == VERDICT_UNLISTED && claim->name) {
		*entry = (struct egress_entry){ .kind = ENTRY_NAME, .port = entry->port, .tls = claim->service.tls };
		snprintf(entry->name, sizeof(entry->name), "%s", claim->name);
		return true;
	}
	if (verdict == VERDICT_PRIVATE)
		return !is_own_or_metadata(judge, &claim->address);
	return verdict == VERDICT_UNLISTED || verdict == VERDICT_WRONG_ADDRESS || verdict == VERDICT_NO_NAME ||
	       verdict == VERDICT_NOT_TLS;
}
