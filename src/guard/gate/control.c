#include "guard/gate/control.h"

#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

int control_connect(struct error *err)
{
	const struct sockaddr_un address = { AF_UNIX, GATE_CONTROL_PATH };
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)) < 0)
		return error_errno(err, "the gate is not running: %s", GATE_CONTROL_PATH);
	return take_fd(&fd);
}

bool control_send(int fd, json_t *message)
{
	AUTO_FREE char *text = json_dumps(message, JSON_COMPACT);

	json_decref(message);
	return text && send(fd, text, strlen(text), MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

int control_receive(int fd, int timeout_ms, json_t **message, struct error *err)
{
	char text[CONTROL_MESSAGE_MAX];

	if (poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, timeout_ms) <= 0)
		return error_set(err, ERROR_TIMEOUT, "the gate does not answer");

	const ssize_t length = recv(fd, text, sizeof(text), MSG_DONTWAIT);
	json_t *parsed = length > 0 ? json_loadb(text, (size_t)length, 0, NULL) : NULL;

	if (!parsed)
		return error_set(err, ERROR_PROTOCOL, "the gate hung up");
	*message = parsed;
	return 0;
}

int control_ask(json_t *request, int timeout_ms, json_t **answer, struct error *err)
{
	AUTO_JSON json_t *owned = request;
	AUTO_CLOSE int fd = control_connect(err);

	if (fd < 0)
		return fd;
	if (!control_send(fd, TAKE(owned)))
		return error_errno(err, "cannot ask the gate");
	return control_receive(fd, timeout_ms, answer, err);
}
