/* The TCP and UDP sockets that wait for others, and the programs that hold them. */
#include <arpa/inet.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "guard/baseline/inventory.h"
#include "guard/names.h"
#include "guard/system/sockets.h"

enum { DHCP_CLIENT_PORT = 68, DHCP6_CLIENT_PORT = 546, FIRST_EPHEMERAL_PORT = 32768, LAST_EPHEMERAL_PORT = 60999 };

/* Clients' UDP sockets look like listeners, and come and go. */
static bool is_client_port(uint16_t port)
{
	return port == DHCP_CLIENT_PORT || port == DHCP6_CLIENT_PORT ||
	       (port >= FIRST_EPHEMERAL_PORT && port <= LAST_EPHEMERAL_PORT);
}

static int add_sockets(json_t *sockets, uint8_t protocol, struct error *err)
{
	AUTO_SOCKETS struct sockets all = { 0 };

	if (sockets_listening(protocol, &all, err) < 0)
		return -EIO;
	for (size_t i = 0; i < all.count; i++) {
		const struct listening *one = &all.items[i];
		char address[INET6_ADDRSTRLEN] = "";

		if (protocol == IPPROTO_UDP && is_client_port(one->port))
			continue;
		inet_ntop(one->address.family, one->address.bytes, address, sizeof(address));
		json_object_set_new(sockets, one->name,
				    json_pack("{s:o, s:I}", "subject",
					      json_textf(one->address.family == AF_INET ? "%s %s:%u" : "%s [%s]:%u",
							 protocol == IPPROTO_TCP ? "tcp" : "udp", address, one->port),
					      "uid", (json_int_t)one->uid));
	}
	return 0;
}

/* Fills an object whose keys are what a descriptor's link in /proc reads. */
static int read_sockets(json_t *sockets, struct error *err)
{
	return add_sockets(sockets, IPPROTO_TCP, err) < 0 ? -EIO : add_sockets(sockets, IPPROTO_UDP, err);
}

static void read_link(const char *process, const char *name, char target[PATH_MAX])
{
	AUTO_FREE char *path = xasprintf("/proc/%s/%s", process, name);
	const ssize_t length = readlink(path, target, PATH_MAX - 1);

	target[length < 0 ? 0 : length] = '\0';
}

/* The system service that a process runs in, or "". */
static char *service_of(const char *process)
{
	AUTO_FREE char *path = xasprintf("/proc/%s/cgroup", process);
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_STRLIST struct strlist parts = { 0 };
	struct error ignored;

	if (file_read_optional(path, &text, &ignored) == 0)
		strlist_split(&parts, buffer_text(&text), "/\n");
	for (size_t i = 0; i < parts.count; i++)
		if (text_ends(parts.items[i], ".service"))
			return xstrdup(parts.items[i]);
	return xstrdup("");
}

/* The self-test listens for a moment, to see who can connect. A guard that is not installed runs from a copy. */
static bool is_self_test(const char *process, const char *program)
{
	AUTO_FREE char *path = xasprintf("/proc/%s/cmdline", process);
	AUTO_BUFFER struct buffer words = { 0 };
	struct error ignored;

	if (file_read_optional(path, &words, &ignored) < 0 || strlen(buffer_text(&words)) + 1 >= words.length)
		return false;

	const char *command = words.data + strlen(words.data) + 1;

	return (text_equal(program, GUARD_PATH) || text_starts(program, "/usr/local/lib/.agentbox.")) &&
	       (text_equal(command, "selftest") || text_equal(command, "serve"));
}

/* Of several holders the one with the lowest pid is named, which is systemd for a socket unit. */
static void note_holder(json_t *socket, const char *process, json_int_t pid)
{
	char program[PATH_MAX];

	if (json_get_integer(socket, "pid") != 0 && json_get_integer(socket, "pid") <= pid)
		return;
	read_link(process, "exe", program);
	/* An upgrade replaces the file under a running daemon. */
	if (text_ends(program, " (deleted)"))
		program[strlen(program) - strlen(" (deleted)")] = '\0';

	AUTO_FREE char *service = service_of(process);

	json_object_update_new(socket,
			       json_pack("{s:I, s:o, s:o, s:b}", "pid", pid, "program", json_text(program), "unit",
					 json_text(service), "self_test", is_self_test(process, program)));
}

static void search_process(json_t *sockets, const char *process, json_int_t pid)
{
	AUTO_FREE char *directory = xasprintf("/proc/%s/fd", process);
	AUTO_STRLIST struct strlist descriptors = { 0 };
	struct error ignored;
	char link[PATH_MAX];

	file_list(directory, &descriptors, &ignored);
	for (size_t i = 0; i < descriptors.count; i++) {
		AUTO_FREE char *name = xasprintf("fd/%s", descriptors.items[i]);

		read_link(process, name, link);
		if (json_object_get(sockets, link))
			note_holder(json_object_get(sockets, link), process, pid);
	}
}

static int find_holders(json_t *sockets, uid_t agent, struct error *err)
{
	AUTO_STRLIST struct strlist names = { 0 };
	unsigned long long pid = 0;
	struct stat status;

	if (file_list("/proc", &names, err) < 0)
		return -EIO;
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *path = xasprintf("/proc/%s", names.items[i]);

		if (text_to_number(names.items[i], INT_MAX, &pid) && stat(path, &status) == 0 && status.st_uid != agent)
			search_process(sockets, names.items[i], (json_int_t)pid);
	}
	return 0;
}

static char *describe(const struct inventory *inventory, const json_t *socket)
{
	const bool agents = json_get_integer(socket, "uid") == inventory->agent.uid;
	const struct package *owner = installed_owner(&inventory->installed, json_get_string(socket, "program"));
	struct buffer line = { 0 };

	fact_begin(&line, agents ? FACT_WORK : FACT_LISTENER, json_get_string(socket, "subject"));
	if (!agents) {
		fact_addf(&line, "uid", "%lld", (long long)json_get_integer(socket, "uid"));
		fact_add(&line, "program", json_get_string(socket, "program"));
		fact_add(&line, "#unit", json_get_string(socket, "unit"));
		fact_add(&line, "#package", owner ? owner->name : "");
	}
	return buffer_take(&line);
}

int inventory_listeners(struct inventory *inventory, struct error *err)
{
	AUTO_JSON json_t *sockets = json_object();
	AUTO_JSON json_t *lasting = json_object();
	AUTO_STRLIST struct strlist lines = { 0 };
	const char *link = NULL;
	json_t *socket = NULL;

	if (read_sockets(sockets, err) < 0 || find_holders(sockets, inventory->agent.uid, err) < 0 ||
	    read_sockets(lasting, err) < 0)
		return -EIO;
	json_object_foreach(sockets, link, socket) {
		if (json_object_get(lasting, link) && !json_get_bool(socket, "self_test"))
			strlist_adopt(&lines, describe(inventory, socket));
	}
	/* A server's workers may each have a socket on one port. */
	strlist_sort(&lines);
	strlist_extend(&inventory->facts, strlist_argv(&lines));
	return 0;
}
