/* The paths, users and ports that more than one part of the guard has to agree on. */
#pragma once

#define GUARD_DIRECTORY "/usr/local/lib/agentbox"
#define GUARD_PATH GUARD_DIRECTORY "/agentbox-guard"

/* All three are root's and 0755; a file that is private says so with its own mode. */
#define CONFIG_DIRECTORY "/etc/agentbox"
#define STATE_DIRECTORY "/var/lib/agentbox"
#define RUN_DIRECTORY "/run/agentbox"

#define POLICY_PATH CONFIG_DIRECTORY "/policy.json"
#define AGENT_KEYS_PATH CONFIG_DIRECTORY "/agent_keys"

/* Exists while the agent is quarantined. */
#define QUARANTINE_PATH STATE_DIRECTORY "/quarantine.json"

#define GATE_USER "agentbox-gate"
#define BROKER_USER "agentbox-broker"

/* On 127.0.0.1 and ::1, and below 1024 so that the agent cannot take a listener's place. */
enum {
	GATE_TCP_PORT = 811,
	GATE_DNS_PORT = 812, /* UDP and TCP */
	BROKER_PORT = 813,
};

/* The firewall copies the packets that it refuses to this NFLOG group, the reason as the prefix. */
enum { REFUSAL_LOG_GROUP = 811 };
