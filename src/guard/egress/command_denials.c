/* `agentbox-guard denials`: tells the agent what it was refused, so that it can ask instead of retrying. */
#include <time.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/egress/denials.h"
#include "guard/commands.h"
#include "guard/egress/log_reader.h"
#include "guard/gate/settings.h"

enum { RECENT_S = 24 * 60 * 60, SHOWN_MAX = 30 };

static json_t *recent_denials(struct log_reader *reader)
{
	const json_int_t since = ((json_int_t)time(NULL) - RECENT_S) * 1000;
	AUTO_JSON json_t *groups = json_object();
	struct gate_settings settings = { 0 };
	struct error ignored;

	for (json_t *event = log_reader_next(reader); event; event = log_reader_next(reader)) {
		if (json_get_integer(event, "ms") >= since)
			denials_add(groups, event);
		json_decref(event);
	}
	/* There are none in ports mode, and then nothing is marked as lifted. */
	gate_settings_read(GATE_SETTINGS_PATH, &settings, &ignored);

	json_t *denials = denials_list(groups, &settings.rules, "BOX");

	gate_settings_free(&settings);
	return denials;
}

static void print_denial(const json_t *denial)
{
	const char *command = json_get_string(denial, "command");
	AUTO_FREE char *line =
		xasprintf("%s  %s  %lld/%s  %s (%lldx)", json_get_string(denial, "time"), event_subject(denial),
			  (long long)json_get_integer(denial, "port"), json_get_string(denial, "protocol"),
			  json_get_string(denial, "reason"), (long long)json_get_integer(denial, "count"));
	AUTO_FREE char *printable = text_printable(line);

	puts(printable);
	if (json_get_bool(denial, "lifted"))
		puts("    allowed since: try again");
	else if (*command)
		printf("    the owner can lift this with: %s\n", command);
}

static void print_denials(const json_t *denials)
{
	const size_t count = json_array_size(denials);
	const size_t hidden = count > SHOWN_MAX ? count - SHOWN_MAX : 0;

	if (count == 0) {
		puts("Nothing was refused in the last 24 hours.");
		return;
	}
	puts("This box's egress policy refused these. Retrying will not help: tell the owner what you need, and why.\n");
	if (hidden > 0)
		printf("(%zu earlier ones are left out; --format json has them all)\n", hidden);
	for (size_t i = hidden; i < count; i++)
		print_denial(json_array_get(denials, i));
}

int command_denials(int argc, char **argv, struct error *err)
{
	const char *format = argc == 2 && text_equal(argv[0], "--format") ? argv[1] : "";
	AUTO_LOG_READER struct log_reader reader = { 0 };

	if (argc > 0 && !text_equal(format, "json") && !text_equal(format, "text"))
		return error_set(err, ERROR_USAGE, "usage: agentbox-guard denials [--format text|json]");
	if (log_reader_open(&reader, true, err) < 0)
		return -EIO;

	AUTO_JSON json_t *report =
		json_pack("{s:i, s:b, s:o}", "format", JSON_FORMAT, "ok", true, "denials", recent_denials(&reader));

	if (text_equal(format, "json")) {
		json_dumpf(report, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
		putchar('\n');
	} else {
		print_denials(json_object_get(report, "denials"));
	}
	return EXIT_OK;
}
