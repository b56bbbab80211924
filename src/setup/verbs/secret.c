#include <string.h>
#include <strings.h>

#include "common/base/alloc.h"
#include "common/base/digest.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/policy/entry.h"
#include "setup/output.h"
#include "setup/store/ledger.h"
#include "setup/verbs/verbs.h"
#include "setup/workday/box.h"
#include "setup/workday/secret_input.h"

#define SECRET_STEPS ARGV("broker.service", "firewall.egress", "agent.workspace", "agent.tools")

enum { FINGERPRINT_DIGITS = 16 };

/* Where a brokered key goes. */
struct service {
	const char *name;
	const char *host;
	const char *header;
	const char *revoke;
};

static const struct service services[] = {
	{ "anthropic", "api.anthropic.com", "x-api-key", "https://platform.claude.com/settings/keys" },
	{ "openai", "api.openai.com", "Authorization", "https://platform.openai.com/api-keys" },
	{ "gemini", "generativelanguage.googleapis.com", "x-goog-api-key", "https://aistudio.google.com/apikey" },
};

static int check_service(const struct service *service, struct error *err)
{
	struct egress_entry host;

	if (!service->host)
		return error_set(err, ERROR_USAGE,
				 "this is not anthropic, openai or gemini. Say where the key goes with --host and "
				 "--header, or hand it to the agent with --plain");
	if (egress_entry_parse(service->host, &host, err) < 0 || host.kind != ENTRY_NAME)
		return error_set(err, ERROR_USAGE, "--host takes the name of one host, with a port if that is not 443");
	if (!secret_name_valid(service->header) || strcasecmp(service->header, "Host") == 0)
		return error_set(err, ERROR_USAGE, "--header takes the name of a header alone, such as X-Api-Key");
	return 0;
}

static int choose_service(const struct command *command, const char *name, struct service *service, struct error *err)
{
	const char *host = command_option(command, "--host");
	const char *header = command_option(command, "--header");

	*service = (struct service){ .name = name, .header = "Authorization" };
	for (size_t i = 0; i < ARRAY_SIZE(services); i++)
		if (strcasecmp(name, services[i].name) == 0)
			*service = services[i];
	if (command_flag(command, "--plain")) {
		service->name = name;
		if (host || header || command_flag(command, "--scheme"))
			return error_set(err, ERROR_USAGE, "--plain takes no --host, --header or --scheme");
		return 0;
	}
	if (host)
		*service = (struct service){ service->name, host, service->header, NULL };
	if (header)
		service->header = header;
	return check_service(service, err);
}

/* What stands before the key in the header, for the caller to free. */
static char *prefix_for(const struct command *command, const struct service *service)
{
	const char *usual = strcasecmp(service->header, "Authorization") == 0 ? "Bearer" : "none";
	const char *scheme = command_flag(command, "--scheme") ? command_option(command, "--scheme") : usual;

	if (!secret_name_valid(scheme))
		return NULL;
	return text_equal(scheme, "none") ? xstrdup("") : xasprintf("%s ", scheme);
}

static char *fingerprint_of(const struct secret_value *value)
{
	char digest[DIGEST_HEX_SIZE];

	digest_bytes(value->text, strlen(value->text), digest);
	return xasprintf("sha256:%.*s", FINGERPRINT_DIGITS, digest);
}

static void report_added(const struct command *command, const struct service *service, const struct ledger_entry *entry,
			 const json_t *result)
{
	const bool plain = entry->kind == LEDGER_PLAIN;
	const char *place = json_get_string(result, plain ? "path" : "url");

	if (command_format_is(command, "json"))
		output_report(true, json_pack("{s:s, s:s, s:s, s:s}", "name", entry->name, "kind",
					      ledger_kind_name(entry->kind), "fingerprint", entry->fingerprint,
					      plain ? "path" : "url", place));
	else if (plain)
		output_line("%s (%s) is in %s, where the agent can read it", entry->name, entry->fingerprint, place);
	else
		output_line("%s (%s) is added to requests that the agent sends to %s, for %s. New shells know the URL.",
			    entry->name, entry->fingerprint, place, service->host);
	output_progress("Use a key made for this box alone, with a spending cap: the agent can %s",
			plain ? "read and spend it" : "spend what it cannot read");
}

static int send_secret(const struct command *command, struct box *box, const struct service *service,
		       const char *prefix, const struct secret_value *value, struct error *err)
{
	const bool plain = command_flag(command, "--plain");
	AUTO_FREE char *fingerprint = fingerprint_of(value);
	AUTO_FREE char *issuer =
		xasprintf("where the key for %s was issued", service->host ? service->host : service->name);
	const struct ledger_entry entry = { plain ? LEDGER_PLAIN : LEDGER_BROKERED, service->name, fingerprint,
					    service->revoke ? service->revoke : issuer };
	AUTO_JSON json_t *result = NULL;

	if (ledger_add(&box->record, &entry, err) < 0 ||
	    box_ask(box, "secret",
		    json_pack("{s:s, s:s, s:s*, s:s, s:s, s:s}", "action", plain ? "plain" : "broker", "name",
			      service->name, "host", service->host, "header", service->header, "prefix", prefix,
			      "value", value->text),
		    &result, err) < 0 ||
	    ledger_note_replaced(&box->record, &entry, err) < 0)
		return -EIO;
	if (box_converge(box, SECRET_STEPS, err) < 0) {
		error_append(err, "The secret is on the box but not in force: run apply, or secret remove");
		return -EIO;
	}
	report_added(command, service, &entry, result);
	return EXIT_OK;
}

static int add(const struct command *command, struct box *box, const char *name, struct error *err)
{
	AUTO_SECRET_VALUE struct secret_value value = { 0 };
	struct service service;

	if (choose_service(command, name, &service, err) < 0)
		return -EINVAL;

	AUTO_FREE char *prefix = prefix_for(command, &service);

	if (!prefix)
		return error_set(err, ERROR_USAGE, "--scheme takes one word, such as Bearer, token or none");
	if (secret_value_read(command, name, &value, err) < 0 || box_connect(command, box, err) < 0)
		return -EINVAL;
	return send_secret(command, box, &service, prefix, &value, err);
}

/* 1 if the box had it. */
static int take_off(struct box *box, const char *name, struct error *err)
{
	AUTO_JSON json_t *result = NULL;

	if (box_ask(box, "secret", json_pack("{s:s, s:s}", "action", "remove", "name", name), &result, err) < 0 ||
	    box_converge(box, SECRET_STEPS, err) < 0 || ledger_note_removed(&box->record, name, err) < 0)
		return -EIO;
	return json_get_bool(result, "existed");
}

static int withdraw(const struct command *command, struct box *box, const char *name, struct error *err)
{
	int existed = box_connect(command, box, err) < 0 ? -EIO : take_off(box, name, err);

	/* add keeps a known service's key under the service's own spelling. */
	for (size_t i = 0; i < ARRAY_SIZE(services) && existed == 0; i++)
		if (strcasecmp(name, services[i].name) == 0 && !text_equal(name, services[i].name))
			existed = take_off(box, services[i].name, err);
	if (existed < 0)
		return existed;
	if (!existed)
		return error_set(err, ERROR_USAGE, "%s has no secret \"%s\"", box->record.name, name);
	if (command_format_is(command, "json"))
		output_report(true, json_pack("{s:s}", "name", name));
	else
		output_line("%s is off the box. It is valid until you revoke it; \"secret list\" says where.", name);
	return EXIT_OK;
}

static int list(const struct command *command, const struct box *box, struct error *err)
{
	AUTO_JSON json_t *entries = NULL;
	const json_t *entry = NULL;
	size_t i = 0;

	if (ledger_read(&box->record, &entries, err) < 0)
		return -EIO;
	if (command_format_is(command, "json")) {
		output_report(true, json_pack("{s:O}", "secrets", entries));
		return EXIT_OK;
	}
	output_line("%-20s %-10s %-6s %-50s %s", "NAME", "KIND", "ON BOX", "FINGERPRINT", "REVOKE AT");
	json_array_foreach(entries, i, entry)
		output_line("%-20s %-10s %-6s %-50s %s", json_get_string(entry, "name"), json_get_string(entry, "kind"),
			    ledger_is_on_box(entry) ? "yes" : "no", json_get_string(entry, "fingerprint"),
			    json_get_string(entry, "revoke"));
	return EXIT_OK;
}

static int run(const struct command *command, struct error *err)
{
	const struct strlist *words = &command->arguments;
	const bool listing = text_equal(words->items[0], "list");
	const bool adding = text_equal(words->items[0], "add");
	AUTO_BOX struct box box = { 0 };

	if (adding && words->count > 3)
		return error_set(err, ERROR_USAGE,
				 "a secret is never taken from the command line, and your shell's history now has this "
				 "one. Pipe it in, or use --file or --env");
	if (words->count != (listing ? 2 : 3) || (!listing && !adding && !text_equal(words->items[0], "remove")))
		return error_set(err, ERROR_USAGE, "secret takes add BOX NAME, remove BOX NAME, or list BOX");
	if (!listing && !secret_name_valid(words->items[2]))
		return error_set(err, ERROR_USAGE, "a secret's name is up to %d letters, digits, '-' and '_', %s",
				 SECRET_NAME_MAX, "starting with a letter");
	if (box_open(words->items[1], !listing, &box, err) < 0)
		return -EINVAL;
	if (listing)
		return list(command, &box, err);
	return adding ? add(command, &box, words->items[2], err) : withdraw(command, &box, words->items[2], err);
}

static const struct option_spec options[] = {
	{ "--file", "FILE", "read the secret from this file, not from standard input" },
	{ "--env", "VARIABLE", "read it from this variable" },
	{ "--host", "HOST[:PORT]", "the one host that gets it; known for anthropic, openai and gemini" },
	{ "--header", "NAME", "the header that carries it; Authorization by default" },
	{ "--scheme", "WORD", "what stands before it there; Bearer for Authorization, else none" },
	{ "--plain", NULL, "do not broker it: write a file that the agent can read" },
	{ 0 },
};

const struct verb verb_secret = {
	.name = "secret",
	.arguments = "add|remove BOX NAME | list BOX",
	.summary = "let the agent use an API key that it cannot read",
	.example = "secret add web1 anthropic --env ANTHROPIC_API_KEY",
	.least = 2,
	.most = ARGUMENTS_ANY,
	.options = options,
	.connects = true,
	.run = run,
};
