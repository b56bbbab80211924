/*
 * Where the egress log lives. Each kind of event has a file of its own, so that a flood of one kind
 * pushes out no other. The agent's group may enter both directories, and write in neither.
 */
#pragma once

#define LOG_DIRECTORY "/var/log/agentbox"
#define GATE_LOG_DIRECTORY LOG_DIRECTORY "/gate"
#define FIREWALL_LOG_DIRECTORY LOG_DIRECTORY "/firewall"

#define ALLOWED_LOG_PATH GATE_LOG_DIRECTORY "/allowed.log"
#define DENIED_LOG_PATH GATE_LOG_DIRECTORY "/denied.log"
#define NEEDED_LOG_PATH GATE_LOG_DIRECTORY "/needed.log"
#define FIREWALL_LOG_PATH FIREWALL_LOG_DIRECTORY "/denied.log"

/* A full file is renamed to this, over the one before it. */
#define OLDER_LOG_SUFFIX ".1"

enum { LOG_FILE_MAX = 1 << 20 };
