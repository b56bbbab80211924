/* Services that send under their own uid for whoever asks, and so past rules that match the agent's. */
#pragma once

#include "common/base/strlist.h"

#define RESOLVED_DIRECTORY "/run/systemd/resolve"
#define RESOLVED_SOCKET RESOLVED_DIRECTORY "/io.systemd.Resolve"
/* Where systemd 256 and later serve SSH too, out of sight of the firewall and of sshd's Match Address. */
#define SSH_SOCKET_DIRECTORY "/run/ssh-unix-local"
#define SSH_SOCKET SSH_SOCKET_DIRECTORY "/socket"
#define SNAPD_SOCKET "/run/snapd.socket"
#define SNAPD_SNAP_SOCKET "/run/snapd-snap.socket"
#define SYSTEM_BUS_SOCKET "/run/dbus/system_bus_socket"
#define ROUTES_MODPROBE_PATH "/etc/modprobe.d/agentbox.conf"

/* Adds the box's mail programs that are setuid or setgid. Any other runs as the agent, under its rules. */
void routes_mail_programs(struct strlist *paths);

/* The text of an nscd.conf with the cache of hosts switched off, for the caller to free. */
char *routes_nscd_without_hosts(const char *config);
