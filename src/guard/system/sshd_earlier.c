#include "guard/system/sshd_earlier.h"

#include <glob.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "guard/system/sshd.h"

enum { SOURCES_MAX = 1024 };

/* A file that sshd has yet to read, or has read in part. */
struct source {
	char *path;
	struct buffer text;
	char *rest;
	size_t number;
	bool spares_agent; /* the Include that named it does, whatever its own Match lines say */
	struct sshd_scope scope;
};

/* The next to be read is the last. */
struct sources {
	struct source items[SOURCES_MAX];
	size_t count;
	size_t opened;
};

void sshd_directives_free(struct sshd_directives *directives)
{
	for (size_t i = 0; i < directives->count; i++) {
		free(directives->items[i].place);
		free(directives->items[i].keyword);
		free(directives->items[i].value);
	}
	free(directives->items);
	*directives = (struct sshd_directives){ 0 };
}

static void push_source(struct sources *sources, const char *path, struct sshd_scope scope)
{
	struct error ignored;

	/* This also ends a file that includes itself, which sshd then refuses. */
	if (sources->opened == SOURCES_MAX)
		return;
	sources->opened++;

	struct source *source = &sources->items[sources->count++];

	*source = (struct source){ .path = xstrdup(path), .spares_agent = scope.spares_agent, .scope = scope };
	file_read_optional(path, &source->text, &ignored);
	source->rest = source->text.data;
}

static void pop_source(struct sources *sources)
{
	struct source *source = &sources->items[--sources->count];

	free(source->path);
	buffer_free(&source->text);
}

static void push_included(struct sources *sources, const char *value, struct sshd_scope scope)
{
	AUTO_STRLIST struct strlist patterns = { 0 };

	strlist_split(&patterns, value, " ");
	for (size_t i = patterns.count; i-- > 0;) {
		AUTO_FREE char *pattern =
			xasprintf("%s%s", patterns.items[i][0] == '/' ? "" : "/etc/ssh/", patterns.items[i]);
		glob_t found = { 0 };

		if (glob(pattern, 0, NULL, &found) == 0)
			for (size_t j = found.gl_pathc; j-- > 0;)
				push_source(sources, found.gl_pathv[j], scope);
		globfree(&found);
	}
}

/* The agent's only group has its name. */
static bool match_spares(const char *criteria, const char *agent)
{
	AUTO_STRLIST struct strlist words = { 0 };

	strlist_split(&words, criteria, " =");
	for (size_t i = 0; i + 1 < words.count; i += 2)
		if ((strcasecmp(words.items[i], "User") == 0 || strcasecmp(words.items[i], "Group") == 0) &&
		    !sshd_list_matches(words.items[i + 1], agent))
			return true;
	return false;
}

static char *plain_value(const char *text)
{
	AUTO_STRLIST struct strlist words = { 0 };
	AUTO_STRLIST struct strlist kept = { 0 };

	strlist_split(&words, text, " \t\"");
	for (size_t i = 0; i < words.count && words.items[i][0] != '#'; i++)
		strlist_add(&kept, words.items[i]);
	return strlist_join(&kept, " ");
}

static void read_directive(struct sources *sources, const char *agent, struct sshd_directives *earlier)
{
	struct source *source = &sources->items[sources->count - 1];
	const char *line = text_trim(strsep(&source->rest, "\n"));
	const size_t length = strcspn(line, " \t=");
	AUTO_FREE char *value = plain_value(line + length + strspn(line + length, " \t="));
	AUTO_FREE char *keyword = xstrndup(line, length);

	source->number++;
	if (strcasecmp(keyword, "Match") == 0)
		source->scope = (struct sshd_scope){ true, source->spares_agent || match_spares(value, agent) };
	if (strcasecmp(keyword, "Include") == 0) {
		push_included(sources, value, source->scope);
		return;
	}
	earlier->items = xreallocarray(earlier->items, earlier->count + 1, sizeof(*earlier->items));
	earlier->items[earlier->count++] = (struct sshd_directive){ xasprintf("%s:%zu", source->path, source->number),
								    TAKE(keyword), TAKE(value), source->scope };
}

void sshd_read_earlier(const char *agent, struct sshd_directives *earlier)
{
	const char *our_name = strrchr(SSHD_DROP_IN_PATH, '/');
	AUTO_FREE struct sources *sources = xcalloc(1, sizeof(*sources));

	if (file_exists(SSHD_DROP_IN_PATH))
		push_source(sources, SSHD_CONFIG_PATH, (struct sshd_scope){ 0 });
	while (sources->count > 0 && !text_ends(sources->items[sources->count - 1].path, our_name)) {
		if (sources->items[sources->count - 1].rest)
			read_directive(sources, agent, earlier);
		else
			pop_source(sources);
	}
	while (sources->count > 0)
		pop_source(sources);
}
