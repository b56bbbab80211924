/*
 * agentbox-guard hold. A table that belongs to a socket outlasts `nft flush ruleset` but goes with its
 * process, and an ordinary table is the other way round. So the rules are an ordinary table, and this
 * process owns a backstop that drops whatever of the agent's they did not approve, and puts them back.
 *
 * It must never end because something is wrong: that is when the backstop is needed.
 */
#include <event2/event.h>
#include <linux/netfilter/nfnetlink.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/base/text.h"
#include "guard/commands.h"
#include "guard/firewall/load.h"
#include "guard/firewall/rules.h"
#include "guard/gate/refusals.h"

/* Looked at every second: inotify cannot follow a link into a directory that is yet to be made. */
static const char *const watched_paths[] = {
	FIREWALL_EGRESS_PATH, FIREWALL_INBOUND_PATH, FIREWALL_READY_PATH, QUARANTINE_PATH, RESOLV_CONF_PATH,
};

struct file_version {
	ino_t inode;
	struct timespec changed;
};

struct holder {
	struct mnl_socket *owner; /* of the backstop */
	struct mnl_socket *events;
	uid_t agent; /* whom the backstop names; 0 before there is one */
	bool failing;
	struct error complaint; /* the last one, so that each is logged once */
	struct file_version versions[ARRAY_SIZE(watched_paths)];
	struct port_set foreign_udp;
	bool foreign_udp_known; /* the kernel's set is that one */
};

static void complain(struct holder *holder, const struct error *err)
{
	AUTO_FREE char *message = text_printable(err->message);

	if (!text_equal(err->message, holder->complaint.message))
		fprintf(stderr, "%s\n", message);
	holder->complaint = *err;
}

static bool files_changed(struct holder *holder)
{
	bool changed = false;

	for (size_t i = 0; i < ARRAY_SIZE(watched_paths); i++) {
		struct file_version *known = &holder->versions[i];
		struct stat status;

		if (stat(watched_paths[i], &status) < 0)
			status = (struct stat){ 0 };
		changed |= known->inode != status.st_ino || known->changed.tv_sec != status.st_ctim.tv_sec ||
			   known->changed.tv_nsec != status.st_ctim.tv_nsec;
		*known = (struct file_version){ status.st_ino, status.st_ctim };
	}
	return changed;
}

static int hold_backstop(struct holder *holder, uid_t agent, struct error *err)
{
	AUTO_TABLE struct table table = { 0 };

	if (agent == 0 || agent == holder->agent)
		return 0;
	rules_backstop(agent, &table);
	if (kernel_swap(holder->owner, &table, NULL, err) < 0)
		return error_wrap(err, "the backstop");
	holder->agent = agent;
	return 0;
}

/* Throws away the news so far: comparing the table says all that it could. */
static void drain_events(const struct holder *holder)
{
	char ignored;

	while (recv(mnl_socket_get_fd(holder->events), &ignored, 1, MSG_DONTWAIT) >= 0 || errno == ENOBUFS)
		continue;
}

static void restore(struct holder *holder)
{
	AUTO_FIREWALL_INPUTS struct firewall_inputs inputs = { 0 };
	struct error err;
	AUTO_CLOSE UNUSED int lock = load_lock(&err);

	drain_events(holder);
	files_changed(holder);
	if (inputs_read(&inputs, &err) < 0)
		complain(holder, &err);

	const int held = hold_backstop(holder, inputs.egress.uid, &err);
	struct error load_error;
	const int swapped = load_inputs(&inputs, &load_error);

	holder->failing = held < 0 || swapped < 0;
	if (holder->failing)
		complain(holder, held < 0 ? &err : &load_error);
	if (swapped <= 0)
		return;
	fputs("loaded the rules again\n", stderr);
	/*
	 * Our own transaction is news too. Were the kernel to report a rule in other words than ours,
	 * answering it would load for ever; the next tick looks again in case someone else's was among it.
	 */
	drain_events(holder);
	holder->failing |= firewall_is_current(&err) != 1;
}

static void refresh_foreign_udp(struct holder *holder)
{
	AUTO_TABLE struct table table = { 0 };
	struct port_set ports;
	struct error ignored;

	inputs_foreign_udp_ports(holder->agent, &ports);
	if (holder->agent == 0 ||
	    (holder->foreign_udp_known && memcmp(&ports, &holder->foreign_udp, sizeof(ports)) == 0))
		return;
	rules_main(&(const struct firewall_inputs){ 0 }, &table);
	holder->foreign_udp = ports;
	holder->foreign_udp_known = kernel_fill_set(holder->owner, &table, &ports, &ignored) == 0;
	/* Filling the set is not a reason to fill it again. */
	restore(holder);
}

static void on_event(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct holder *holder = context;

	restore(holder);
	holder->foreign_udp_known = false;
}

static void on_tick(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
	struct holder *holder = context;

	if (files_changed(holder) || holder->failing)
		on_event(fd, what, holder);
	refresh_foreign_udp(holder);
}

/* Tells systemd that the backstop stands, so that nothing ordered after us starts before. */
static void notify_ready(void)
{
	static const char ready[] = "READY=1";
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const size_t length = path ? strlen(path) : 0;

	if (length == 0 || length >= sizeof(address.sun_path))
		return;

	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	memcpy(address.sun_path, path, length);
	if (path[0] == '@')
		address.sun_path[0] = '\0';
	sendto(fd, ready, strlen(ready), 0, (const struct sockaddr *)&address,
	       (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
}

static int serve(struct holder *holder, struct event_base *base, struct error *err)
{
	static const struct timeval second = { .tv_sec = 1 };
	struct event *news = event_new(base, mnl_socket_get_fd(holder->events), EV_READ | EV_PERSIST, on_event, holder);
	struct event *tick = event_new(base, -1, EV_PERSIST, on_tick, holder);

	if (news && tick && event_add(news, NULL) == 0 && event_add(tick, &second) == 0) {
		restore(holder);
		if (refusals_watch(base, err) < 0)
			complain(holder, err);
		notify_ready();
		event_base_dispatch(base);
	}
	if (news)
		event_free(news);
	if (tick)
		event_free(tick);
	return error_set(err, ERROR_SYSTEM, "the event loop failed");
}

int command_hold(int argc, UNUSED char **argv, struct error *err)
{
	AUTO_NETLINK struct mnl_socket *owner = NULL;
	AUTO_NETLINK struct mnl_socket *events = NULL;

	if (argc > 0)
		return error_set(err, ERROR_USAGE, "hold takes no arguments");
	if (netlink_open(0, &owner, err) < 0 || netlink_open(1U << (NFNLGRP_NFTABLES - 1), &events, err) < 0)
		return -EIO;

	struct holder holder = { .owner = owner, .events = events };
	struct event_base *base = event_base_new();

	if (!base)
		return error_set(err, ERROR_SYSTEM, "cannot make an event loop");

	const int status = serve(&holder, base, err);

	event_base_free(base);
	return status;
}
