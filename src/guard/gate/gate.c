#include "guard/gate/gate.h"

#include <linux/capability.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "guard/commands.h"
#include "guard/egress/log_files.h"
#include "guard/gate/connection.h"
#include "guard/gate/controllers.h"
#include "guard/gate/listeners.h"
#include "guard/gate/lookups.h"

#define RESOLVER_PATH "/etc/resolv.conf"

/* Descriptors for all but connections, with room for the dials that race. */
enum { SPARE_DESCRIPTORS = 2 * RELAY_PIPES_MAX + UPSTREAM_QUERIES_MAX + DNS_STREAMS_MAX + CONTROLLERS_MAX + 512 };

/* The loop looks for new events at least this often, however busy a few streams keep it. */
enum { CALLBACKS_PER_POLL = 128 };

struct origin gate_origin(struct gate *gate, const union endpoint *peer)
{
	const struct prefix source = endpoint_address(peer);

	for (size_t i = 0; i < REHEARSAL_COUNT; i++)
		if (prefix_contains(&gate->rehearsal_sources[i], &source))
			return (struct origin){ &gate->rehearsed_hosts[i], true, *peer };
	return (struct origin){ &gate->hosts, false, *peer };
}

void gate_record(struct gate *gate, const struct origin *origin, const struct log_event *event)
{
	if (origin->rehearsed)
		controllers_tell(gate, origin, event);
	else
		log_writer_add(event->allowed ? gate->allowed : gate->denied, event);
}

static bool has_changed(const char *path, struct stat *known)
{
	const struct stat before = *known;

	if (stat(path, known) < 0) {
		*known = (struct stat){ 0 };
		return true;
	}
	return known->st_ino != before.st_ino || known->st_size != before.st_size ||
	       known->st_ctim.tv_sec != before.st_ctim.tv_sec || known->st_ctim.tv_nsec != before.st_ctim.tv_nsec;
}

static void read_resolvers(struct gate *gate)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct error ignored;

	file_read_optional(RESOLVER_PATH, &text, &ignored);
	upstream_configure(&gate->upstream, buffer_text(&text));
}

bool gate_refresh(struct gate *gate)
{
	struct gate_settings settings;

	if (has_changed(RESOLVER_PATH, &gate->resolver_file))
		read_resolvers(gate);
	if (!has_changed(GATE_SETTINGS_PATH, &gate->settings_file))
		return true;
	if (gate_settings_read(GATE_SETTINGS_PATH, &settings, &gate->failure) < 0) {
		event_base_loopbreak(gate->base);
		return false;
	}
	gate_settings_free(&gate->judge.settings);
	gate->judge.settings = settings;
	needed_set_learning(gate->needed, rules_list_any(&settings.rules));
	connections_review(gate);
	malloc_trim(0);
	return true;
}

/* Root asks for a refresh after a change. This is for the run that died before it could. */
static void on_tick(UNUSED evutil_socket_t fd, UNUSED short what, void *gate)
{
	gate_refresh(gate);
}

static void on_stop(UNUSED evutil_socket_t signal, UNUSED short what, void *base)
{
	event_base_loopbreak(base);
}

/* A container may grant fewer descriptors than the unit asks for. */
static size_t connection_limit(void)
{
	struct rlimit files = { 0 };

	getrlimit(RLIMIT_NOFILE, &files);

	const rlim_t room =
		files.rlim_cur > 2UL * SPARE_DESCRIPTORS ? files.rlim_cur - SPARE_DESCRIPTORS : files.rlim_cur / 2;

	return room / 2 < GATE_CONNECTIONS_MAX ? room / 2 : GATE_CONNECTIONS_MAX;
}

static int set_up(struct gate *gate, struct error *err)
{
	struct event_config *config = event_config_new();

	event_config_require_features(config, EV_FEATURE_ET);
	event_config_set_max_dispatch_interval(config, NULL, CALLBACKS_PER_POLL, 0);
	gate->base = event_base_new_with_config(config);
	event_config_free(config);
	if (!gate->base)
		return error_set(err, ERROR_SYSTEM, "cannot set up epoll");
	gate->upstream.base = gate->base;
	gate->connection_limit = connection_limit();
	gate->allowed = log_writer_new(gate->base, ALLOWED_LOG_PATH, "gate");
	gate->denied = log_writer_new(gate->base, DENIED_LOG_PATH, "gate");
	gate->needed = needed_open(NEEDED_LOG_PATH);
	hosts_init(&gate->hosts, &gate->upstream);
	for (size_t i = 0; i < REHEARSAL_COUNT; i++) {
		hosts_init(&gate->rehearsed_hosts[i], NULL);
		if (prefix_parse(rehearsals[i].sources, &gate->rehearsal_sources[i], err) < 0 ||
		    prefix_parse(rehearsals[i].stand_in, &gate->rehearsed_hosts[i].stand_in, err) < 0)
			return -EINVAL;
	}
	event_add(event_new(gate->base, -1, EV_PERSIST, on_tick, gate), &(struct timeval){ .tv_sec = 1 });
	event_add(evsignal_new(gate->base, SIGTERM, on_stop, gate->base), NULL);
	return 0;
}

/* Binding the low ports took the one capability that the unit grants. */
static int drop_capabilities(struct error *err)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = { 0 };

	return syscall(SYS_capset, &header, none) < 0 ? error_errno(err, "cannot drop capabilities") : 0;
}

static void tell_systemd_ready(void)
{
	static const char message[] = "READY=1";
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (!path || fd < 0)
		return;
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	sendto(fd, message, strlen(message), 0, (const struct sockaddr *)&address, sizeof(address));
}

int command_gate(int argc, UNUSED char **argv, struct error *err)
{
	static struct gate gate;

	if (argc > 0 || geteuid() == 0)
		return error_set(err, ERROR_USAGE, "gate takes no arguments, and is started by its unit as %s",
				 GATE_USER);
	if (set_up(&gate, err) < 0 || listeners_open(&gate, err) < 0 || drop_capabilities(err) < 0)
		return -EIO;
	if (gate_refresh(&gate)) {
		if (controllers_listen(&gate, err) < 0)
			return -EIO;
		tell_systemd_ready();
		event_base_dispatch(gate.base);
	}
	log_writer_flush(gate.allowed);
	log_writer_flush(gate.denied);
	*err = gate.failure;
	return gate.failure.message[0] ? -EIO : EXIT_OK;
}
