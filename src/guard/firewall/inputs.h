/* All that the rules are made from: two saved files, and what the box is like at this moment. */
#pragma once

#include <sys/types.h>

#include "common/policy/policy.h"
#include "guard/firewall/firewall.h"
#include "guard/firewall/kernel.h"
#include "guard/system/account.h"

#define RESOLV_CONF_PATH "/etc/resolv.conf"

enum { DNS_PORT = 53, HTTPS_PORT = 443 };

struct port_list {
	struct port_range *items;
	size_t count;
};

struct destination {
	struct prefix addresses;
	uint16_t port; /* 0 in a list of addresses alone */
};

struct destination_list {
	struct destination *items;
	size_t count;
};

struct egress_inputs {
	char user[ACCOUNT_NAME_SIZE]; /* empty when not even that is known: no rule then names an agent */
	uid_t uid;
	enum egress_mode mode;
	bool broker;
	struct port_list ports; /* to let out, or in names mode to hand to the gate */
	struct destination_list allow;
	struct destination_list deny;
	struct destination_list metadata;
};

struct firewall_inputs {
	struct egress_inputs egress;
	struct port_list inbound; /* SSH's ports included; with none, nothing inbound is filtered */
	struct destination_list resolvers;
	bool cut_off;  /* the agent gets no network at all */
	uid_t new_uid; /* nor does the uid that its account has been given since the files were saved; else 0 */
};

#define AUTO_FIREWALL_INPUTS CLEANUP(firewall_inputs_free)

void firewall_inputs_free(struct firewall_inputs *inputs);

/* The contents of FIREWALL_EGRESS_PATH and FIREWALL_INBOUND_PATH. */
json_t *inputs_egress_json(const struct policy *policy, uid_t uid, bool broker);
json_t *inputs_inbound_json(const struct policy *policy, const struct strlist *ssh_ports);

/* Both are strict: a file that lacks a key or has a bad value is refused whole. */
int inputs_set_egress(struct firewall_inputs *inputs, const json_t *json, struct error *err);
int inputs_set_inbound(struct firewall_inputs *inputs, const json_t *json, struct error *err);

/* Takes the resolvers from the text of a resolv.conf. As in libc, none means 127.0.0.1. */
void inputs_set_resolvers(struct firewall_inputs *inputs, const char *resolv_conf);

/* Adds this box's resolvers, and whether the agent is quarantined. */
void inputs_observe(struct firewall_inputs *inputs);

/*
 * The saved files and inputs_observe(). Unlike other functions this fills inputs on failure too, with
 * what is safe: the agent cut off, and the admin's way in unfiltered if its ports are not known.
 */
int inputs_read(struct firewall_inputs *inputs, struct error *err);

/* The UDP ports on which anyone but this user waits for datagrams. */
void inputs_foreign_udp_ports(uid_t uid, struct port_set *ports);

bool inputs_has_port(const struct port_list *ports, uint8_t protocol, uint16_t port);

/* True if an item holds the address, on this port or with none. */
bool inputs_has_destination(const struct destination_list *list, const struct prefix *address, uint16_t port);

/* True in ports mode, unless the policy is offline. */
bool inputs_allow_resolvers(const struct egress_inputs *egress);
