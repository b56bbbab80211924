/* status: one box's record, and what its own self-test has found. It makes no attempts; verify does. */
#include "common/base/clock.h"
#include "common/report/summary.h"
#include "common/wire/wire.h"
#include "setup/output.h"
#include "setup/verbs/verbs.h"
#include "setup/verify/standing.h"

static void print_selftest(const json_t *box)
{
	static const enum output_tone tones[CHECK_STATUS_COUNT] = {
		[CHECK_UNKNOWN] = TONE_DOUBT, [CHECK_PASS] = TONE_GOOD, [CHECK_FAIL] = TONE_BAD
	};
	const json_t *latest = json_object_get(box, "selftest");
	const json_t *failure = json_object_get(box, "last_failure");
	const json_t *problems = json_object_get(latest, "problems");
	AUTO_FREE char *words = standing_words(latest);
	AUTO_FREE char *earlier = standing_words(failure);

	output_labelled(tones[summary_verdict(latest)], "  self-test   ", "%s", words);
	for (size_t i = 0; i < json_array_size(problems); i++) {
		const json_t *check = json_array_get(problems, i);

		output_line("              %s: %s", json_get_string(check, "id"), json_get_string(check, "evidence"));
		output_line("                Fix: %s", json_get_string(check, "fix"));
	}
	if (json_is_object(failure) && summary_verdict(latest) != CHECK_FAIL)
		output_line("  earlier     %s", earlier);
	if (check_status_of(json_object_get(box, "timer")) == CHECK_PASS)
		output_line("  schedule    %s", json_get_string(json_object_get(box, "timer"), "evidence"));
}

static void print_box(const json_t *box)
{
	const json_t *quarantine = json_object_get(box, "quarantine");
	const char *applied = json_get_string(box, "applied");
	char since[CLOCK_TEXT_SIZE];

	output_labelled(TONE_STRONG, json_get_string(box, "name"), "%s", "");
	if (!*json_get_string(box, "agent")) {
		output_line("  applied     never: run create or apply again");
		return;
	}
	output_line("  address     %s port %lld", json_get_string(box, "host"), json_get_integer(box, "port"));
	output_line("  system      %s", json_get_string(box, "system"));
	output_line("  users       %s (admin), %s (agent)", json_get_string(box, "admin"),
		    json_get_string(box, "agent"));
	output_line("  egress      by %s", json_get_string(box, "mode"));
	output_line("  applied     %s", *applied ? applied : "never to the end: run apply");
	print_selftest(box);
	if (json_is_object(quarantine))
		output_labelled(TONE_BAD, "  quarantine  ", "since %s: %s",
				clock_format((time_t)json_get_integer(quarantine, "since"), since),
				json_get_string(quarantine, "reason"));
}

/* Returns whether the box answered. */
static bool refresh(const struct command *command, struct record *record, struct error *err)
{
	AUTO_JSON json_t *members = NULL;

	if (standing_fetch(command, record, &members, err) < 0) {
		output_warning("%s. This is what was last heard.", err->message);
		return false;
	}
	standing_save(record, members);
	return true;
}

static int run(const struct command *command, struct error *err)
{
	AUTO_RECORD struct record record = { 0 };
	const bool ask = !command_flag(command, "--offline");

	if (record_open(command->arguments.items[0], &record, err) < 0)
		return -EINVAL;

	const bool silent = ask && !refresh(command, &record, err);
	const json_t *heard = json_object_get(record.json, "selftest");
	AUTO_JSON json_t *box = standing_describe(&record);
	const enum check_status verdict = summary_verdict(json_object_get(box, "selftest"));
	const bool ok = verdict == CHECK_PASS && !silent;

	json_object_update_new(box, json_pack("{s:O?, s:O?}", "timer", json_object_get(heard, "timer"), "last_failure",
					      json_object_get(heard, "last_failure")));
	if (ask)
		json_object_set_new(box, "reachable", json_boolean(!silent));
	if (command_format_is(command, "json"))
		output_report(
			ok, json_pack("{s:[O], s:o*}", "boxes", box, "error", silent ? wire_error_to_json(err) : NULL));
	else
		print_box(box);
	if (verdict == CHECK_FAIL)
		return EXIT_CHECK_FAILED;
	return ok ? EXIT_OK : EXIT_UNABLE;
}

const struct verb verb_status = {
	.name = "status",
	.arguments = "BOX",
	.summary = "show a box's record, and what its scheduled self-test found",
	.example = "status web1",
	.least = 1,
	.most = 1,
	.options = (const struct option_spec[]){ { "--offline", NULL, "do not ask the box; show what was last heard" },
						 { 0 } },
	.connects = true,
	.run = run,
};
