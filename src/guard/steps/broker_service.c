/*
 * The broker: the distribution's HAProxy, under a user of its own, adds a key to the agent's requests. It exists
 * only while the vault has a brokered secret. The keys are in a map file, so the configuration holds none, and they
 * are in base64 there, so none can be read as configuration.
 */
#include <nettle/base64.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/steps/steps.h"
#include "guard/system/account.h"
#include "guard/system/packages.h"
#include "guard/workday/vault.h"

#define WANTED_BY "multi-user.target"

enum { HTTPS_PORT = 443 };

static int install_haproxy(struct step_run *run, struct error *err)
{
	const struct process disable = { .argv = ARGV("systemctl", "disable", "--now", "haproxy.service") };
	const char *const *links = ARGV("/etc/rc2.d/K01haproxy", "/etc/rc3.d/K01haproxy", "/etc/rc4.d/K01haproxy",
					"/etc/rc5.d/K01haproxy");

	if (process_on_path("haproxy"))
		return 0;
	if (packages_install(run, ARGV("haproxy"), err) < 0)
		return -EIO;
	/* The package starts a proxy of its own, as root, which nobody asked for. */
	return step_change(run, "disable haproxy.service") ? step_command(run, &disable, links, err) : 0;
}

/* Under SELinux, HAProxy may otherwise use only a few well-known ports. */
static int open_selinux(struct step_run *run, struct error *err)
{
	AUTO_BUFFER struct buffer state = { 0 };
	struct error ignored;

	file_read_optional("/sys/fs/selinux/booleans/haproxy_connect_any", &state, &ignored);
	if (!text_starts(buffer_text(&state), "0") || !step_change(run, "let HAProxy use any port under SELinux"))
		return 0;
	return process_call(ARGV("setsebool", "-P", "haproxy_connect_any", "on"), NULL, err);
}

static const char *trusted_certificates(void)
{
	static const char red_hat[] = "/etc/pki/tls/certs/ca-bundle.crt";

	return file_exists(red_hat) ? red_hat : "/etc/ssl/certs/ca-certificates.crt";
}

static const char *preferred_family(void)
{
	AUTO_BUFFER struct buffer routes = { 0 };
	struct error ignored;

	file_read_optional("/proc/net/route", &routes, &ignored);
	for (const char *line = strchr(buffer_text(&routes), '\n'); line; line = strchr(line + 1, '\n'))
		if (text_starts(line + strcspn(line, "\t"), "\t00000000\t"))
			return "ipv4";
	return "ipv6";
}

static int add_backend(struct buffer *backends, const char *name, const json_t *secret, struct error *err)
{
	const char *host = json_get_string(secret, "host");
	const json_int_t port = json_get_integer(secret, "port");
	AUTO_FREE char *address = xasprintf("%s:%lld", host, (long long)port);
	AUTO_FREE char *text = NULL;

	if (template_render("broker-backend.cfg",
			    VARIABLES("name", name, "host", host, "address", address, "authority",
				      port == HTTPS_PORT ? host : address, "header", json_get_string(secret, "header"),
				      "keys", VAULT_BROKER_KEYS, "certificates", trusted_certificates(), "family",
				      preferred_family()),
			    &text, err) < 0)
		return -EINVAL;
	buffer_add_text(backends, text);
	return 0;
}

static int write_config(struct step_run *run, json_t *secrets, struct error *err)
{
	AUTO_FREE char *port = xasprintf("%d", BROKER_PORT);
	AUTO_BUFFER struct buffer routes = { 0 };
	AUTO_BUFFER struct buffer backends = { 0 };
	const char *name = NULL;
	const json_t *secret = NULL;

	json_object_foreach(secrets, name, secret) {
		buffer_printf(&routes, "\tuse_backend to-%s if { path_beg /%s/ }\n", name, name);
		if (add_backend(&backends, name, secret, err) < 0)
			return -EINVAL;
	}
	return step_template(
		run, BROKER_CONFIG_PATH, "broker.cfg",
		VARIABLES("port", port, "route_lines", buffer_text(&routes), "backend_lines", buffer_text(&backends)),
		0644, err);
}

static void add_key(struct buffer *map, const char *name, const json_t *secret)
{
	AUTO_FREE char *value = xasprintf("%s%s", json_get_string(secret, "prefix"), json_get_string(secret, "value"));
	AUTO_FREE char *encoded = xcalloc(BASE64_ENCODE_RAW_LENGTH(strlen(value)) + 1, 1);

	base64_encode_raw(encoded, strlen(value), (const uint8_t *)value);
	buffer_printf(map, "%s %s\n", name, encoded);
}

static int close_to_others(struct step_run *run, const char *name, struct error *err)
{
	AUTO_FREE char *path = xasprintf(VAULT_BROKERED "/%s.json", name);
	struct stat status;

	if (stat(path, &status) == 0 && (status.st_uid != 0 || (status.st_mode & 077)) &&
	    step_change(run, "close %s", path) && (chown(path, 0, 0) < 0 || chmod(path, 0600) < 0))
		return error_errno(err, "cannot close %s", path);
	return 0;
}

static int write_keys(struct step_run *run, json_t *secrets, struct error *err)
{
	AUTO_BUFFER struct buffer map = { 0 };
	struct account broker = { 0 };
	const char *name = NULL;
	const json_t *secret = NULL;

	if ((account_find(BROKER_USER, &broker, err) < 0 && !run->dry) ||
	    step_directory(run, VAULT_BROKERED, ROOT_MODE(0700), err) < 0)
		return -EIO;
	json_object_foreach(secrets, name, secret) {
		if (close_to_others(run, name, err) < 0)
			return -EIO;
		add_key(&map, name, secret);
	}
	return step_bytes(run, VAULT_BROKER_KEYS, &map, (struct file_access){ 0640, 0, broker.gid }, err);
}

/* A drop-in could run the broker as the agent, or have it print the keys. */
static int remove_drop_ins(struct step_run *run, struct error *err)
{
	static const char *const directories[] = { "/etc/systemd/system/" BROKER_UNIT ".d",
						   "/run/systemd/system/" BROKER_UNIT ".d" };
	int changed = 0;

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		if (!file_exists(directories[i]))
			continue;
		changed = 1;
		if (step_change(run, "remove %s", directories[i]) &&
		    (step_units_changed(run, err) < 0 || file_remove_tree(directories[i], err) < 0))
			return -EIO;
	}
	return changed;
}

static int run_broker(struct step_run *run, json_t *secrets, struct error *err)
{
	if (install_haproxy(run, err) < 0 || open_selinux(run, err) < 0 || step_system_user(run, BROKER_USER, err) < 0)
		return -EIO;

	const int keys = write_keys(run, secrets, err);
	const int config = keys < 0 ? keys : write_config(run, secrets, err);
	const int drop_ins = config < 0 ? config : remove_drop_ins(run, err);
	const int unit =
		drop_ins < 0 ? drop_ins
			     : step_unit(run, BROKER_UNIT, VARIABLES("user", BROKER_USER, "config", BROKER_CONFIG_PATH),
					 WANTED_BY, err);

	return unit < 0 ? unit : step_unit_running(run, BROKER_UNIT, keys || config || drop_ins || unit, err);
}

static int converge(struct step_run *run, struct error *err)
{
	AUTO_JSON json_t *secrets = NULL;

	if (vault_read_brokered(&secrets, err) < 0)
		return -EIO;
	if (json_object_size(secrets) > 0)
		return run_broker(run, secrets, err);
	if (step_unit_absent(run, BROKER_UNIT, WANTED_BY, err) < 0 || step_absent(run, VAULT_BROKER_KEYS, err) < 0)
		return -EIO;
	return step_absent(run, BROKER_CONFIG_PATH, err);
}

const struct step step_broker_service = { "broker.service", PHASE_PREPARE, converge };
