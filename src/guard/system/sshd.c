#include "guard/system/sshd.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "guard/system/unit.h"

char *sshd_connection(enum sshd_connection_field field)
{
	AUTO_STRLIST struct strlist fields = { 0 };
	const char *connection = getenv("SSH_CONNECTION");

	strlist_split(&fields, connection ? connection : "", " ");
	/* A link-local address comes with its interface. */
	return fields.count > SSHD_SERVER_PORT ? xstrndup(fields.items[field], strcspn(fields.items[field], "%"))
					       : NULL;
}

int sshd_settings(const char *user, const char *address, struct strlist *settings, struct error *err)
{
	AUTO_BUFFER struct buffer output = { 0 };
	AUTO_FREE char *login = user ? xasprintf("user=%s,host=%s,addr=%s", user, address, address) : NULL;

	/* sshd checks nothing without this directory, which exists only while its service runs. */
	if (file_make_directories("/run/sshd", 0755, err) < 0 ||
	    process_call(ARGV("sshd", "-T", login ? "-C" : NULL, login), &output, err) < 0)
		return -EIO;
	strlist_split(settings, buffer_text(&output), "\n");
	return 0;
}

void sshd_values(const struct strlist *settings, const char *keyword, struct strlist *values)
{
	const size_t length = strlen(keyword);

	for (size_t i = 0; i < settings->count; i++)
		if (strncasecmp(settings->items[i], keyword, length) == 0 && settings->items[i][length] == ' ')
			strlist_add(values, settings->items[i] + length + 1);
}

int sshd_reload(const struct distro *distro, bool wait, struct error *err)
{
	/* A socket-activated sshd dies of a reload, because it cannot bind the port that systemd holds. */
	const char *verb = unit_is_active(distro->ssh_socket) ? "try-restart" : "try-reload-or-restart";

	return process_call(ARGV("systemctl", verb, distro->ssh_service, wait ? NULL : "--no-block"), NULL, err);
}
