#include "setup/ssh/openssh.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

#define PIN_FILE "known_hosts"

int openssh_write_pin(const struct record *record, struct error *err)
{
	AUTO_FREE char *path = record_path(record, PIN_FILE);
	AUTO_FREE char *line = xasprintf("agentbox-%s %s\n", record->name, json_get_string(record->json, "host_key"));
	AUTO_BUFFER struct buffer present = { 0 };

	if (!*json_get_string(record->json, "host_key"))
		return error_set(err, ERROR_RECORD, "%s has no pinned host key. Run apply", record->name);
	if (file_read_optional(path, &present, err) == 0 && text_equal(buffer_text(&present), line))
		return 0;
	return file_replace(path, line, strlen(line), FILE_MODE(0600), err);
}

/* ssh_config reads % as the start of a token. */
static void add_escaped(struct strlist *lines, const char *keyword, const char *value)
{
	AUTO_BUFFER struct buffer line = { 0 };

	buffer_printf(&line, "%s ", keyword);
	for (; *value; value++)
		buffer_add(&line, *value == '%' ? "%%" : value, *value == '%' ? 2 : 1);
	strlist_add(lines, buffer_text(&line));
}

static int add_path(struct strlist *lines, const char *keyword, const char *path, struct error *err)
{
	AUTO_FREE char *printable = text_printable(path);
	AUTO_FREE char *quoted = xasprintf("\"%s\"", path);

	if (strpbrk(printable, "\"\\") || strstr(path, "${"))
		return error_set(err, ERROR_USAGE, "ssh_config cannot name the file %s", path);
	add_escaped(lines, keyword, quoted);
	return 0;
}

static int add_pin(const struct record *record, struct strlist *lines, struct error *err)
{
	AUTO_FREE char *path = record_path(record, PIN_FILE);

	if (openssh_write_pin(record, err) < 0 || add_path(lines, "UserKnownHostsFile", path, err) < 0)
		return -EINVAL;
	strlist_addf(lines, "HostKeyAlias agentbox-%s", record->name);
	strlist_add(lines, "GlobalKnownHostsFile /dev/null");
	strlist_add(lines, "StrictHostKeyChecking yes");
	strlist_add(lines, "UpdateHostKeys no");
	strlist_add(lines, "CheckHostIP no");
	return 0;
}

int openssh_argv(const struct route *route, const struct record *record, struct strlist *argv, struct error *err)
{
	AUTO_STRLIST struct strlist settings = { 0 };

	if (add_pin(record, &settings, err) < 0)
		return -EINVAL;
	strlist_add(argv, "ssh");
	route_given_options(route, argv);
	strlist_addf(argv, "-l%s", route->user);
	/* A shared connection would have been checked against other keys, and may forward other things. */
	strlist_add(argv, "-oControlPath=none");
	for (size_t i = 0; i < settings.count; i++)
		strlist_addf(argv, "-o%s", settings.items[i]);
	return 0;
}

int openssh_config(const struct route *route, const struct record *record, struct strlist *lines, struct error *err)
{
	const char *usual_agent = getenv("SSH_AUTH_SOCK");

	add_escaped(lines, "HostName", route->host);
	strlist_addf(lines, "Port %u", route->port);
	strlist_addf(lines, "User %s", route->user);
	/* A jump host that only another file describes is reached through that file. */
	if (route->proxy_jump && !route->config)
		strlist_addf(lines, "ProxyJump %s", route->proxy_jump);
	else if (route->proxy_command)
		add_escaped(lines, "ProxyCommand", route->proxy_command);
	for (size_t i = 0; i < route->identities.count; i++)
		if (file_exists(route->identities.items[i]) &&
		    add_path(lines, "IdentityFile", route->identities.items[i], err) < 0)
			return -EINVAL;
	if (route->identities_only)
		strlist_add(lines, "IdentitiesOnly yes");
	if (route->agent_socket && !(usual_agent && text_equal(usual_agent, route->agent_socket)) &&
	    add_path(lines, "IdentityAgent", route->agent_socket, err) < 0)
		return -EINVAL;
	return add_pin(record, lines, err);
}
