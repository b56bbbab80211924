#include "guard/probes/processes.h"

#include <limits.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/text.h"

/* The kernel escapes a newline in the process's name, so a name cannot pose as a field. */
static void field_words(const char *status, const char *field, struct strlist *words)
{
	AUTO_FREE char *label = xasprintf("\n%s:", field);
	const char *start = strstr(status, label);

	if (!start)
		return;
	start += strlen(label);

	AUTO_FREE char *value = xstrndup(start, strcspn(start, "\n"));

	strlist_split(words, value, " \t");
}

static bool field_is(const char *status, const char *field, size_t index, const char *expected)
{
	AUTO_STRLIST struct strlist words = { 0 };

	field_words(status, field, &words);
	return index < words.count && text_equal(words.items[index], expected);
}

void processes_of_user(uid_t uid, void (*visit)(const struct user_process *process, void *context), void *context)
{
	AUTO_FREE char *wanted = xasprintf("%u", uid);
	AUTO_STRLIST struct strlist names = { 0 };
	struct error ignored;

	file_list("/proc", &names, &ignored);
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *path = xasprintf("/proc/%s/status", names.items[i]);
		AUTO_BUFFER struct buffer text = { 0 };
		unsigned long long pid = 0;

		if (!text_to_number(names.items[i], INT_MAX, &pid) || file_read_optional(path, &text, &ignored) < 0)
			continue;

		const char *status = buffer_text(&text);

		/* A process whose first thread has ended looks like a zombie while the others run. */
		if ((!field_is(status, "Uid", 0, wanted) && !field_is(status, "Uid", 1, wanted)) ||
		    (field_is(status, "State", 0, "Z") && field_is(status, "Threads", 0, "1")))
			continue;

		struct user_process process = { .pid = (pid_t)pid,
						.plain = field_is(status, "Uid", 0, wanted) &&
							 field_is(status, "Uid", 1, wanted) &&
							 field_is(status, "Uid", 2, wanted) };

		field_words(status, "Groups", &process.groups);
		visit(&process, context);
		strlist_free(&process.groups);
	}
}
