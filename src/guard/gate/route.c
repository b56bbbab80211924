/*
 * A lookup interrupts routing, which starts again from the top when it ends: the lists may have changed
 * meanwhile, and the marks left in the connection keep the same lookup from being made twice.
 */
#include "guard/gate/route.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"

enum { SEARCH_LOOKUPS_MAX = 16, SSH_FIRST_BYTE = 'S' };

static void on_looked_up(void *connection, UNUSED struct host *host)
{
	route_connection(connection);
}

static bool look_up(struct connection *connection, struct host *host)
{
	connection->wait = (struct host_wait){ .done = on_looked_up, .context = connection };
	return hosts_look_up(connection->origin.hosts, host, connection->claim.address.family, &connection->wait);
}

static bool is_allowed(const struct connection *connection, const char *name, const struct prefix *address)
{
	const struct claim claim = { name, *address, connection->claim.service };

	return judge_claim(&connection->gate->judge, &claim, NULL) == VERDICT_ALLOWED;
}

static bool is_listed_by_address(const struct connection *connection)
{
	return judge_lists_address(&connection->gate->judge, &connection->claim.address,
				   connection->claim.service.port);
}

/* Without a ClientHello, the name is one that was resolved to this address and is allowed on this port. */
static const struct host *allowed_host(const struct connection *connection)
{
	const struct prefix *address = &connection->claim.address;
	const struct host *host = hosts_next_with(connection->origin.hosts, NULL, address);

	while (host && !is_allowed(connection, host->name, address))
		host = hosts_next_with(connection->origin.hosts, host, address);
	return host;
}

bool route_expects_plain(const struct connection *connection)
{
	return is_listed_by_address(connection) || allowed_host(connection);
}

/*
 * A client may have its address from before the gate started, or from /etc/hosts, so the names listed with
 * this port are looked up before it is refused. True if it now waits for one.
 */
static bool search_plain_hosts(struct connection *connection)
{
	const struct gate_settings *settings = &connection->gate->judge.settings;

	while (connection->searched < settings->plain_host_count && connection->search_lookups < SEARCH_LOOKUPS_MAX) {
		const struct egress_entry *entry = &settings->plain_hosts[connection->searched++];

		if (entry->port != connection->claim.service.port ||
		    !is_allowed(connection, entry->name, &connection->claim.address))
			continue;

		struct host *host = hosts_get(connection->origin.hosts, entry->name);

		connection->search_lookups++;
		if (!host_is_current(host, connection->claim.address.family) && look_up(connection, host))
			return true;
	}
	return false;
}

/* False while it waits. A name that is not allowed is taken too, for the log and the deny list. */
static bool name_plain_connection(struct connection *connection)
{
	const struct prefix *address = &connection->claim.address;
	const struct host *named = hosts_next_with(connection->origin.hosts, NULL, address);
	AUTO_FREE char *last_name = named ? xstrdup(named->name) : NULL;

	if (!route_expects_plain(connection) && search_plain_hosts(connection))
		return false;
	named = allowed_host(connection);
	connection->claim.name = named ? xstrdup(named->name) : TAKE(last_name);
	return true;
}

static void on_dialled(void *context, int fd, const struct prefix *address);

static void dial(struct connection *connection, struct dial_plan *plan)
{
	if (connection->origin.rehearsed) {
		connection_fail(connection, "would be dialled");
		return;
	}
	plan->port = connection->claim.service.port;
	plan->speaks_first = connection->relay.opening.length > 0;
	connection->dial = dial_start(connection->gate->base, plan, on_dialled, connection);
	if (!connection->dial)
		connection_fail(connection, "no route to the server");
}

static void on_dialled(void *context, int fd, const struct prefix *address)
{
	struct connection *connection = context;

	connection->dial = NULL;
	if (fd >= 0) {
		connection_relay(connection, fd, address);
		return;
	}
	if (connection->looked_up || is_listed_by_address(connection)) {
		connection_fail(connection, fd == -ECONNREFUSED ? "the server refused" : "the server is unreachable");
		return;
	}
	/* The host may have moved since its addresses were looked up. */
	connection->looked_up = true;
	if (!look_up(connection, hosts_get(connection->origin.hosts, connection->claim.name)))
		route_connection(connection);
}

static void plan_latest(const struct connection *connection, const struct host *host, bool same_family, size_t up_to,
			struct dial_plan *plan)
{
	for (size_t i = 0; i < host->address_count && plan->count < up_to; i++) {
		const struct prefix *address = &host->addresses[i].address;
		bool fit = host->addresses[i].latest &&
			   (address->family == connection->claim.address.family) == same_family;

		for (size_t k = 0; k < plan->count; k++)
			fit = fit && !address_equal(address, &plan->addresses[k]);
		if (fit && is_allowed(connection, host->name, address))
			plan->addresses[plan->count++] = *address;
	}
}

static bool is_usable(const struct host_address *known)
{
	return known && known->usable_until > clock_ms();
}

/* The client's own choice goes first unless it is out of date: by now it may be someone else's address. */
static void route_to_host(struct connection *connection, struct host *host)
{
	const struct prefix *wanted = &connection->claim.address;
	struct dial_plan plan = { 0 };
	struct dns_answer latest;

	if (!is_usable(host_find_address(host, wanted)) && !connection->looked_up &&
	    !host_is_current(host, wanted->family)) {
		connection->looked_up = true;
		if (look_up(connection, host))
			return;
	}

	const struct host_address *known = host_find_address(host, wanted);

	if (!known) {
		host_answer(host, wanted->family, &latest);
		connection_refuse(connection, latest.code == DNS_NOERROR ? VERDICT_WRONG_ADDRESS : VERDICT_UNRESOLVED,
				  NULL);
		return;
	}
	if (is_usable(known))
		plan.addresses[plan.count++] = *wanted;
	plan_latest(connection, host, true, 1, &plan);
	plan_latest(connection, host, false, 2, &plan);
	plan_latest(connection, host, true, DIAL_ADDRESSES_MAX, &plan);
	if (plan.count > 0)
		dial(connection, &plan);
	else
		connection_refuse(connection, VERDICT_UNRESOLVED, NULL);
}

void route_connection(struct connection *connection)
{
	const struct claim *claim = &connection->claim;
	struct egress_entry rule;

	if (!claim->service.tls && !claim->name && !name_plain_connection(connection))
		return;

	const enum verdict verdict = judge_claim(&connection->gate->judge, claim, &rule);
	const struct buffer *opening = &connection->relay.opening;
	/* To take all that is not a ClientHello would pass any name: some TLS servers skip an alert before it. */
	const bool must_be_ssh =
		claim->service.port == TLS_PORT && !claim->service.tls && !is_listed_by_address(connection);

	if ((verdict == VERDICT_ALLOWED || verdict == VERDICT_UNLISTED) && must_be_ssh && opening->length > 0 &&
	    opening->data[0] != SSH_FIRST_BYTE) {
		connection_refuse(connection, VERDICT_NOT_TLS, NULL);
	} else if (verdict != VERDICT_ALLOWED) {
		connection_refuse(connection, verdict, &rule);
	} else if (is_listed_by_address(connection)) {
		dial(connection, &(struct dial_plan){ .addresses = { claim->address }, .count = 1 });
	} else {
		/* Keeping silent at first must not get TLS with any name to an ssh:// host's address. */
		if (must_be_ssh && opening->length == 0)
			connection->relay.first_byte = SSH_FIRST_BYTE;
		route_to_host(connection, hosts_get(connection->origin.hosts, claim->name));
	}
}
