/* Key-only SSH, without root or weak algorithms, and the agent's narrower kind of login. */
#include <netinet/in.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/policy/address.h"
#include "guard/names.h"
#include "guard/steps/steps.h"
#include "guard/steps/undo.h"
#include "guard/system/interfaces.h"
#include "guard/system/sshd.h"

static int own_addresses(struct step_run *run, char **pattern, struct error *err)
{
	AUTO_STRLIST struct strlist addresses = { 0 };
	AUTO_FREE char *client = sshd_connection(SSHD_CLIENT_ADDRESS);

	if (interfaces_addresses(&addresses, err) < 0)
		return -EIO;
	strlist_extend(&addresses, ARGV("127.0.0.0/8", "::1"));
	strlist_sort(&addresses);
	if (client && (strlist_has(&addresses, client) || text_starts(client, "127."))) {
		strlist_addf(&addresses, "!%s", client);
		step_note(run,
			  "You log in through a tunnel that ends at %s on the box, so sshd still accepts that "
			  "address; only the firewall keeps the agent from it.",
			  client);
	}
	*pattern = strlist_join(&addresses, ",");
	return 0;
}

static bool allows_udp(const struct strlist *allow)
{
	struct port_range range;
	struct error ignored;

	for (size_t i = 0; i < allow->count; i++)
		if (port_range_parse(allow->items[i], &range, &ignored) == 0 && range.protocol == IPPROTO_UDP)
			return true;
	return false;
}

/* The proof login cannot show this: it rides on the VPN's tracked flow, which lasts until the owner falls silent. */
static int check_vpn(const struct policy *policy, struct error *err)
{
	AUTO_FREE char *server = sshd_connection(SSHD_SERVER_ADDRESS);
	AUTO_FREE char *vpn = NULL;

	if (!server || allows_udp(&policy->inbound.allow))
		return 0;
	if (interfaces_find_vpn(server, &vpn, err) < 0)
		return -EIO;
	if (!vpn)
		return 0;
	return error_set(err, ERROR_STEP,
			 "this login came through the VPN on %s, and inbound.allow has no UDP port for it. "
			 "List that port, such as \"51820/udp\", or apply at the box's public address",
			 vpn);
}

/* An sshd_config from before drop-ins, or one written by hand, never reads ours. */
static int include_drop_in(struct step_run *run, struct error *err)
{
	AUTO_BUFFER struct buffer config = { 0 };
	AUTO_STRLIST struct strlist lines = { 0 };

	if (file_read(SSHD_CONFIG_PATH, FILE_CONFIG_MAX, &config, err) < 0)
		return -EIO;
	strlist_split(&lines, buffer_text(&config), "\n");
	for (size_t i = 0; i < lines.count; i++) {
		const char *line = text_trim(lines.items[i]);

		if (strncasecmp(line, "Include", strlen("Include")) == 0 &&
		    (strstr(line, "sshd_config.d/*") || strstr(line, SSHD_DROP_IN_DIRECTORY "/00-agentbox.conf")))
			return 0;
	}

	/* A pattern, so that sshd still starts when the file is gone. */
	AUTO_FREE char *text = xasprintf("Include %s*\n%s", SSHD_DROP_IN_PATH, buffer_text(&config));

	return step_edit(run, SSHD_CONFIG_PATH, text, err);
}

static int write_drop_in(struct step_run *run, struct error *err)
{
	AUTO_FREE char *addresses = NULL;

	if (own_addresses(run, &addresses, err) < 0)
		return -EIO;
	return step_template(run, SSHD_DROP_IN_PATH, "sshd.conf",
			     VARIABLES("own_addresses", addresses, "agent", run->policy->agent.user, "agent_keys",
				       AGENT_KEYS_PATH, "forwarding", run->policy->agent.forwarding ? "yes" : "no"),
			     0644, err);
}

static int confirm(const struct policy *policy, struct error *err)
{
	AUTO_STRLIST struct strlist problems = { 0 };

	if (sshd_audit(policy, &problems, err) < 0)
		return -EIO;
	if (problems.count == 0)
		return 0;

	AUTO_FREE char *list = strlist_join(&problems, "; ");

	return error_set(err, ERROR_STEP, "sshd would not follow our settings: %s. Remove that and run apply again",
			 list);
}

static int converge(struct step_run *run, struct error *err)
{
	const int included = include_drop_in(run, err);
	const int written = included < 0 ? included : write_drop_in(run, err);
	const bool changed = included > 0 || written > 0;

	if (written < 0)
		return written;
	if (changed && !step_change(run, "reload sshd"))
		return 0;
	if (confirm(run->policy, err) < 0 || (undo_is_armed() && check_vpn(run->policy, err) < 0))
		return -EINVAL;
	return changed ? sshd_reload(run->distro, true, err) : 0;
}

const struct step step_ssh_server = { "ssh.server", PHASE_CLOSE, converge };
