#include "guard/gate/controllers.h"

#include <sys/un.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/egress/log_files.h"
#include "guard/gate/control.h"

struct controller {
	LIST_ENTRY(controller) link;
	struct gate *gate;
	struct event *event;
	bool watching;
};

/* The sandbox opens the directory that was there at the start, and not one that is made in its place. */
static bool is_log_lost(void)
{
	return access(GATE_LOG_DIRECTORY, W_OK) < 0;
}

/* True if the installed guard is no longer the file that this process runs. */
static bool is_outdated(void)
{
	struct stat running;
	struct stat installed;

	return stat("/proc/self/exe", &running) < 0 || stat(GUARD_PATH, &installed) < 0 ||
	       running.st_ino != installed.st_ino || running.st_nlink == 0;
}

static json_t *status_of(struct gate *gate)
{
	if (!gate_refresh(gate))
		return NULL;
	log_writer_flush(gate->allowed);
	log_writer_flush(gate->denied);
	return json_pack("{s:s, s:b, s:b, s:I, s:I}", "settings", gate->judge.settings.digest, "outdated",
			 is_outdated() || is_log_lost(), "log_lost", is_log_lost(), "connections",
			 (json_int_t)gate->connection_count, "limit", (json_int_t)gate->connection_limit);
}

static json_t *name_of(const struct gate *gate, const char *text)
{
	struct prefix address;
	struct error ignored;
	const struct host *host =
		prefix_parse(text, &address, &ignored) < 0 ? NULL : hosts_next_with(&gate->hosts, NULL, &address);

	return json_pack("{s:s}", "name", host ? host->name : "");
}

static json_t *answer(struct controller *controller, const json_t *request)
{
	const char *op = json_get_string(request, "op");

	if (text_equal(op, "name"))
		return name_of(controller->gate, json_get_string(request, "address"));
	controller->watching = text_equal(op, "watch");
	return controller->watching || text_equal(op, "status") ? status_of(controller->gate) : NULL;
}

static void on_request(evutil_socket_t fd, UNUSED short what, void *context)
{
	struct controller *controller = context;
	AUTO_JSON json_t *request = NULL;
	struct error ignored;

	if (control_receive(fd, 0, &request, &ignored) == 0 && control_send(fd, answer(controller, request)))
		return;
	LIST_REMOVE(controller, link);
	event_free(controller->event);
	close(fd);
	free(controller);
}

static void on_accept(evutil_socket_t listener, UNUSED short what, void *context)
{
	struct gate *gate = context;
	AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct ucred peer = { 0 };

	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) < 0 || peer.uid != 0)
		return;

	struct controller *controller = xcalloc(1, sizeof(*controller));

	controller->gate = gate;
	controller->event = event_new(gate->base, take_fd(&fd), EV_READ | EV_PERSIST, on_request, controller);
	event_add(controller->event, NULL);
	LIST_INSERT_HEAD(&gate->controllers, controller, link);
}

int controllers_listen(struct gate *gate, struct error *err)
{
	const struct sockaddr_un address = { AF_UNIX, GATE_CONTROL_PATH };
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	unlink(GATE_CONTROL_PATH);
	if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(fd, CONTROLLERS_MAX) < 0)
		return error_errno(err, "cannot listen on %s", GATE_CONTROL_PATH);
	event_add(event_new(gate->base, take_fd(&fd), EV_READ | EV_PERSIST, on_accept, gate), NULL);
	return 0;
}

void controllers_tell(struct gate *gate, const struct origin *origin, const struct log_event *event)
{
	char from[ENDPOINT_TEXT_SIZE];

	for (struct controller *one = LIST_FIRST(&gate->controllers); one; one = LIST_NEXT(one, link)) {
		if (!one->watching)
			continue;

		json_t *message = log_event_to_json(event, "gate");

		json_object_set_new(message, "from", json_string(endpoint_format(&origin->peer, from)));
		control_send(event_get_fd(one->event), message);
	}
}
