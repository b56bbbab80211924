#include "guard/baseline/dpkg.h"

#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/text.h"

enum { DATABASE_FILE_MAX = 64 << 20 };

/* A path is kept as its hash: a collision could only name an owner, whose digests then do not list it. */
struct dpkg_claim {
	uint64_t path; /* 0 for a free place */
	size_t package;
};

void dpkg_free(struct dpkg *dpkg)
{
	for (size_t i = 0; i < dpkg->package_count; i++) {
		const struct dpkg_package *package = &dpkg->packages[i];
		char *const texts[] = { package->name,	package->version,  package->source,   package->state,
					package->needs, package->provides, package->replaces, package->conffiles };

		for (size_t j = 0; j < ARRAY_SIZE(texts); j++)
			free(texts[j]);
	}
	free(dpkg->packages);
	free(dpkg->claims);
	strlist_free(&dpkg->diversions);
	*dpkg = (struct dpkg){ 0 };
}

/* A field's value with its continuation lines, or "". The stanza starts with a newline. */
static char *field(const char *stanza, const char *name)
{
	AUTO_FREE char *label = xasprintf("\n%s:", name);
	const char *start = strstr(stanza, label);

	if (!start)
		return xstrdup("");
	start += strlen(label);
	start += strspn(start, " ");

	const char *end = start + strcspn(start, "\n");

	while (end[0] == '\n' && end[1] == ' ')
		end += 1 + strcspn(end + 1, "\n");
	return xstrndup(start, (size_t)(end - start));
}

/* The bare names in fields such as "a (>= 1) | b:any, c". */
static char *related(const char *stanza, const char *const *fields)
{
	AUTO_STRLIST struct strlist names = { 0 };

	for (; *fields; fields++) {
		AUTO_FREE char *value = field(stanza, *fields);

		strlist_split(&names, value, ",|");
	}
	for (size_t i = 0; i < names.count; i++) {
		char *name = names.items[i];
		const char *start = name + strspn(name, " \n");
		const size_t length = strcspn(start, " \n(:");

		memmove(name, start, length);
		name[length] = '\0';
	}
	return strlist_join(&names, ",");
}

static void add_package(struct dpkg *dpkg, const char *stanza)
{
	AUTO_FREE char *name = field(stanza, "Package");
	AUTO_FREE char *status = field(stanza, "Status");
	AUTO_FREE char *source = field(stanza, "Source");
	AUTO_FREE char *architecture = field(stanza, "Architecture");
	AUTO_FREE char *multi_arch = field(stanza, "Multi-Arch");
	const char *state = strrchr(status, ' ');

	if (!*name || strchr(name, '/') || !state || text_equal(state, " not-installed"))
		return;
	if (dpkg->package_count % 256 == 0)
		dpkg->packages = xreallocarray(dpkg->packages, dpkg->package_count + 256, sizeof(*dpkg->packages));
	dpkg->packages[dpkg->package_count++] = (struct dpkg_package){
		.name = text_equal(multi_arch, "same") ? xasprintf("%s:%s", name, architecture) : xstrdup(name),
		.version = field(stanza, "Version"),
		.source = *source ? xstrndup(source, strcspn(source, " ")) : xstrdup(name),
		.state = xstrdup(state + 1),
		.needs = related(stanza, (const char *const[]){ "Pre-Depends", "Depends", "Recommends", NULL }),
		.provides = related(stanza, (const char *const[]){ "Provides", NULL }),
		.replaces = related(stanza, (const char *const[]){ "Replaces", NULL }),
		.conffiles = field(stanza, "Conffiles"),
	};
}

void dpkg_parse_status(struct dpkg *dpkg, const char *text)
{
	while (*text) {
		const char *gap = strstr(text, "\n\n");
		const size_t length = gap ? (size_t)(gap - text) + 2 : strlen(text);
		AUTO_FREE char *stanza = xasprintf("\n%.*s", (int)length, text);

		add_package(dpkg, stanza);
		text += length;
	}
}

/* FNV-1a, never 0. */
static uint64_t hash_of(const char *path)
{
	uint64_t hash = 0xcbf29ce484222325;

	for (; *path; path++)
		hash = (hash ^ (unsigned char)*path) * 0x100000001b3;
	return hash ? hash : 1;
}

static struct dpkg_claim *place_of(const struct dpkg *dpkg, uint64_t path)
{
	size_t at = (size_t)(path ^ path >> 32) & (dpkg->claim_capacity - 1);

	while (dpkg->claims[at].path != 0 && dpkg->claims[at].path != path)
		at = (at + 1) & (dpkg->claim_capacity - 1);
	return &dpkg->claims[at];
}

static void grow_claims(struct dpkg *dpkg)
{
	AUTO_FREE struct dpkg_claim *old = dpkg->claims;
	const size_t old_capacity = dpkg->claim_capacity;

	dpkg->claim_capacity = old_capacity > 0 ? 2 * old_capacity : 1 << 15;
	dpkg->claims = xcalloc(dpkg->claim_capacity, sizeof(*dpkg->claims));
	for (size_t i = 0; i < old_capacity; i++)
		if (old[i].path != 0)
			*place_of(dpkg, old[i].path) = old[i];
}

static void claim(struct dpkg *dpkg, size_t package, const char *listed)
{
	AUTO_FREE char *path = dpkg_real_path(dpkg, &dpkg->packages[package], listed);
	const uint64_t hash = hash_of(path);

	if (dpkg->claim_count >= dpkg->claim_capacity / 4 * 3)
		grow_claims(dpkg);

	struct dpkg_claim *place = place_of(dpkg, hash);

	dpkg->claim_count += place->path == 0;
	if (place->path == 0 || dpkg->packages[place->package].unpacked < dpkg->packages[package].unpacked)
		*place = (struct dpkg_claim){ hash, package };
}

/* A list that is missing or unreadable claims nothing, and shows as a changed file itself. */
static void read_list(struct dpkg *dpkg, size_t package)
{
	AUTO_FREE char *path = dpkg_info_path(&dpkg->packages[package], "list");
	AUTO_BUFFER struct buffer text = { 0 };
	struct stat status;
	struct error ignored;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    file_read(path, DATABASE_FILE_MAX, &text, &ignored) < 0)
		return;
	dpkg->packages[package].unpacked = dpkg_nanoseconds(status.st_mtim);
	for (char *rest = text.data; rest && *rest;)
		claim(dpkg, package, strsep(&rest, "\n"));
}

int dpkg_load(struct dpkg *dpkg, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	struct stat bin;
	const int status = file_read(DPKG_DIRECTORY "/status", DATABASE_FILE_MAX, &text, err);

	if (status < 0)
		return status == -ENOENT ? 0 : status;
	dpkg_parse_status(dpkg, buffer_text(&text));
	if (file_read_optional(DPKG_DIRECTORY "/diversions", &text, err) < 0)
		return -EIO;
	strlist_split(&dpkg->diversions, buffer_text(&text), "\n");
	dpkg->merged_usr = lstat("/bin", &bin) == 0 && S_ISLNK(bin.st_mode);
	for (size_t i = 0; i < dpkg->package_count; i++)
		read_list(dpkg, i);
	return 0;
}

const struct dpkg_package *dpkg_find(const struct dpkg *dpkg, const char *name)
{
	for (size_t i = 0; i < dpkg->package_count; i++)
		if (text_equal(dpkg->packages[i].name, name))
			return &dpkg->packages[i];
	return NULL;
}

const struct dpkg_package *dpkg_owner(const struct dpkg *dpkg, const char *path)
{
	const struct dpkg_claim *place = dpkg->claims ? place_of(dpkg, hash_of(path)) : NULL;

	return place && place->path != 0 ? &dpkg->packages[place->package] : NULL;
}

static const char *diverted(const struct dpkg *dpkg, const struct dpkg_package *package, const char *listed)
{
	char *const *items = dpkg->diversions.items;

	for (size_t i = 0; i + 2 < dpkg->diversions.count; i += 3) {
		if (!text_equal(items[i], listed))
			continue;

		const size_t length = strcspn(package->name, ":");

		return strlen(items[i + 2]) == length && text_starts(package->name, items[i + 2]) ? listed
												  : items[i + 1];
	}
	return listed;
}

char *dpkg_real_path(const struct dpkg *dpkg, const struct dpkg_package *package, const char *listed)
{
	static const char *const merged[] = { "/bin/", "/sbin/", "/lib/", "/lib32/", "/lib64/", "/libx32/" };
	const char *path = diverted(dpkg, package, listed);

	for (size_t i = 0; dpkg->merged_usr && i < ARRAY_SIZE(merged); i++)
		if (text_starts(path, merged[i]))
			return xasprintf("/usr%s", path);
	return xstrdup(path);
}

char *dpkg_info_path(const struct dpkg_package *package, const char *extension)
{
	return xasprintf(DPKG_DIRECTORY "/info/%s.%s", package->name, extension);
}
