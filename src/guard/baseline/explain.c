/*
 * The "explain" request: what dpkg's records say of things that have changed. It gives evidence, and the
 * laptop judges. "packages" is {NAME: the baseline's version or ""} for each package that has changed.
 *
 *   with "names"  the result is {"newer":[packages], "made_by":{name: [packages]}}, the second for each of
 *                 those users and groups that a package's scripts mention
 *   with "paths"  there is an item for each, in order, with any of:
 *       fact       the file as it was when this evidence was taken
 *       package    the changed package that lists the path
 *       digest     true if the contents are those that the package's digests name
 *       unpacked   true if nothing about the file has changed since dpkg unpacked it
 *       scripted   true if it last changed, or if it is gone its directory did, while dpkg ran
 *       leads_to   for a link, the package of the file at its end
 *       named_by   for a scripted path, a changed package whose installation script spells it out
 *       listed     true if any package lists the path
 */
#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/inventory/fact.h"
#include "guard/baseline/describe.h"
#include "guard/baseline/dpkg.h"
#include "guard/baseline/dpkg_runs.h"
#include "guard/requests.h"

enum { LIST_MAX = 64 << 20 };

struct witness {
	struct dpkg dpkg;
	struct dpkg_runs runs;
	json_t *packages;
	int64_t since;	 /* when the first of those was unpacked */
	json_t *digests; /* {package: {path: md5}}, read when first needed */
	json_t *named;	 /* {path: package} of the paths in those packages' scripts */
	json_t *ucf;	 /* {path: md5} of the configuration files that scripts install with ucf */
};

static void witness_free(struct witness *witness)
{
	dpkg_free(&witness->dpkg);
	free(witness->runs.items);
	json_decref(witness->digests);
	json_decref(witness->named);
	json_decref(witness->ucf);
}

static void add_digest(json_t *digests, const struct dpkg *dpkg, const struct dpkg_package *package, const char *path,
		       const char *md5)
{
	AUTO_FREE char *absolute = xasprintf("%s%s", *path == '/' ? "" : "/", path);
	AUTO_FREE char *real = package ? dpkg_real_path(dpkg, package, absolute) : xstrdup(absolute);

	json_object_set_new_nocheck(digests, real, json_stringn_nocheck(md5, strnlen(md5, MD5_HEX_SIZE - 1)));
}

/* Reads a file in the form that md5sum prints. package is NULL for one that is no package's. */
static json_t *read_sums(const char *path, const struct dpkg *dpkg, const struct dpkg_package *package)
{
	AUTO_BUFFER struct buffer text = { 0 };
	json_t *digests = json_object();
	struct error ignored;

	file_read(path, LIST_MAX, &text, &ignored);
	for (char *rest = text.data; rest;) {
		const char *line = strsep(&rest, "\n");

		if (strlen(line) > MD5_HEX_SIZE + 1)
			add_digest(digests, dpkg, package, line + MD5_HEX_SIZE + 1, line);
	}
	return digests;
}

static json_t *read_conffiles(const struct dpkg *dpkg, const struct dpkg_package *package)
{
	AUTO_STRLIST struct strlist lines = { 0 };
	json_t *digests = json_object();

	strlist_split(&lines, package->conffiles, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		char *path = text_trim(lines.items[i]);
		char *gap = strrchr(path, ' ');

		if (gap) {
			*gap = '\0';
			add_digest(digests, dpkg, package, path, gap + 1);
		}
	}
	return digests;
}

/* dpkg gives a control file the time that it has in the archive, which is before it was unpacked. */
static bool was_edited(const struct dpkg_package *package, const char *path)
{
	struct stat status;

	return stat(path, &status) < 0 || dpkg_nanoseconds(status.st_mtim) > package->unpacked;
}

static const json_t *digests_of(struct witness *witness, const struct dpkg_package *package)
{
	if (!json_object_get(witness->digests, package->name)) {
		AUTO_FREE char *path = dpkg_info_path(package, "md5sums");

		json_object_set_new(witness->digests, package->name,
				    json_pack("{s:o, s:o, s:b}", "files", read_sums(path, &witness->dpkg, package),
					      "conffiles", read_conffiles(&witness->dpkg, package), "edited",
					      was_edited(package, path)));
	}
	return json_object_get(witness->digests, package->name);
}

static const struct dpkg_package *changed_owner(const struct witness *witness, const char *path)
{
	const struct dpkg_package *owner = dpkg_owner(&witness->dpkg, path);

	return owner && json_object_get(witness->packages, owner->name) ? owner : NULL;
}

/* Beside a configuration file that was edited, an upgrade leaves the package's own under another name. */
static char *without_dist_suffix(const char *path)
{
	const bool beside = text_ends(path, ".dpkg-dist") || text_ends(path, ".ucf-dist");

	return xstrndup(path, beside ? (size_t)(strrchr(path, '.') - path) : strlen(path));
}

static bool has_digest(const json_t *digests, const char *path, const char *md5)
{
	return *md5 && text_equal(json_get_string(digests, path), md5);
}

static void add_package_evidence(struct witness *witness, const char *path, const struct stat *status, const char *md5,
				 json_t *evidence)
{
	AUTO_FREE char *original = without_dist_suffix(path);
	const struct dpkg_package *owner = changed_owner(witness, original);

	if (!owner) {
		json_object_set_new(evidence, "digest", json_boolean(has_digest(witness->ucf, original, md5)));
		return;
	}

	const json_t *digests = digests_of(witness, owner);
	const json_t *conffiles = json_object_get(digests, "conffiles");
	/* An upgrade keeps the mode of a directory or a configuration file, whoever set it. */
	const bool unpacked = dpkg_nanoseconds(status->st_ctim) <= owner->unpacked && !S_ISDIR(status->st_mode) &&
			      !json_object_get(conffiles, original) && text_equal(path, original);
	const bool vouched = has_digest(json_object_get(digests, "files"), path, md5) &&
			     (unpacked || !json_get_bool(digests, "edited"));

	json_object_update_new(evidence,
			       json_pack("{s:o, s:b, s:b}", "package", json_text(owner->name), "unpacked", unpacked,
					 "digest", vouched || has_digest(conffiles, original, md5)));
}

static void add_link_evidence(const struct witness *witness, const char *path, json_t *evidence)
{
	AUTO_FREE char *end = realpath(path, NULL);
	const struct dpkg_package *owner = end ? dpkg_owner(&witness->dpkg, end) : NULL;

	if (owner)
		json_object_set_new(evidence, "leads_to", json_text(owner->name));
}

/* Follows no link. If the path is gone, entry's status is that of the nearest directory that is not. */
static bool locate(const struct strlist *names, struct walk_entry *entry)
{
	entry->parent = open("/", O_PATH | O_CLOEXEC);
	for (size_t i = 0; i < names->count; i++) {
		entry->name = names->items[i];
		if (i + 1 == names->count && walk_stat(entry) == 0)
			return true;

		const int next = openat(entry->parent, entry->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

		if (next < 0)
			break;
		close(entry->parent);
		entry->parent = next;
	}
	fstat(entry->parent, &entry->status);
	return false;
}

static json_t *examine(struct witness *witness, const char *encoded)
{
	AUTO_FREE char *path = text_decode(encoded);
	AUTO_STRLIST struct strlist names = { 0 };
	AUTO_BUFFER struct buffer fact = { 0 };
	struct walk_entry entry = { 0 };
	char md5[MD5_HEX_SIZE];

	strlist_split(&names, path, "/");

	const bool exists = locate(&names, &entry);
	AUTO_CLOSE int parent = entry.parent;
	const int64_t changed = dpkg_nanoseconds(entry.status.st_ctim);
	json_t *evidence = json_pack("{s:b, s:b}", "listed", dpkg_owner(&witness->dpkg, path) != NULL, "scripted",
				     changed >= witness->since && dpkg_runs_cover(&witness->runs, changed));

	if (!exists)
		return evidence;
	fact_begin(&fact, FACT_FILE, path);
	describe_entry(&fact, &entry, md5);
	json_object_set_new(evidence, "fact", json_string(fact.data));
	add_package_evidence(witness, path, &entry.status, md5, evidence);
	if (json_get_bool(evidence, "scripted") && json_object_get(witness->named, path))
		json_object_set(evidence, "named_by", json_object_get(witness->named, path));
	if (S_ISLNK(entry.status.st_mode))
		add_link_evidence(witness, path, evidence);
	return evidence;
}

/* Adds the words of all by which a package makes things: its installation scripts and its sysusers files. */
static void add_script_words(const struct dpkg *dpkg, const struct dpkg_package *package, struct strlist *words)
{
	AUTO_STRLIST struct strlist paths = { 0 };
	glob_t found = { 0 };
	struct error ignored;

	strlist_adopt(&paths, dpkg_info_path(package, "preinst"));
	strlist_adopt(&paths, dpkg_info_path(package, "postinst"));
	glob("/usr/lib/sysusers.d/*.conf", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++)
		if (dpkg_owner(dpkg, found.gl_pathv[i]) == package)
			strlist_add(&paths, found.gl_pathv[i]);
	globfree(&found);
	for (size_t i = 0; i < paths.count; i++) {
		AUTO_BUFFER struct buffer text = { 0 };

		if (file_read_optional(paths.items[i], &text, &ignored) == 0)
			strlist_split(words, buffer_text(&text), " \t\n\"'=:;()<>");
	}
}

static void note_changed_package(struct witness *witness, const struct dpkg_package *package)
{
	AUTO_STRLIST struct strlist words = { 0 };

	if (package->unpacked > 0 && (witness->since == 0 || package->unpacked < witness->since))
		witness->since = package->unpacked;
	add_script_words(&witness->dpkg, package, &words);
	for (size_t i = 0; i < words.count; i++)
		if (*words.items[i] == '/')
			json_object_set_new(witness->named, words.items[i], json_text(package->name));
}

static int examine_paths(struct witness *witness, struct request *request, struct error *err)
{
	AUTO_STRLIST struct strlist paths = { 0 };

	witness->named = json_object();
	for (size_t i = 0; i < witness->dpkg.package_count; i++)
		if (json_object_get(witness->packages, witness->dpkg.packages[i].name))
			note_changed_package(witness, &witness->dpkg.packages[i]);
	dpkg_runs_load(&witness->runs);
	witness->digests = json_object();
	witness->ucf = read_sums("/var/lib/ucf/hashfile", &witness->dpkg, NULL);
	json_to_strlist(json_object_get(request->arguments, "paths"), &paths);
	for (size_t i = 0; i < paths.count; i++)
		if (!request_item(request, examine(witness, paths.items[i])))
			return error_set(err, ERROR_CONNECT, "the laptop has gone");
	return 0;
}

static void examine_package(const struct dpkg *dpkg, const struct dpkg_package *package, const char *before,
			    struct request *request)
{
	AUTO_STRLIST struct strlist names = { 0 };
	AUTO_STRLIST struct strlist words = { 0 };
	struct error ignored;

	if (*before &&
	    process_call(ARGV("dpkg", "--compare-versions", "--", package->version, "gt", before), NULL, &ignored) == 0)
		json_array_append_new(json_ensure_array(request->result, "newer"), json_text(package->name));
	json_to_strlist(json_object_get(request->arguments, "names"), &names);
	if (names.count > 0)
		add_script_words(dpkg, package, &words);
	for (size_t i = 0; i < names.count; i++)
		if (strlist_has(&words, names.items[i]))
			json_array_append_new(
				json_ensure_array(json_ensure_object(request->result, "made_by"), names.items[i]),
				json_text(package->name));
}

int request_explain(struct request *request, struct error *err)
{
	CLEANUP(witness_free) struct witness witness = { .packages = json_object_get(request->arguments, "packages") };

	if (dpkg_load(&witness.dpkg, err) < 0)
		return -EIO;
	if (json_object_get(request->arguments, "paths"))
		return examine_paths(&witness, request, err);
	for (size_t i = 0; i < witness.dpkg.package_count; i++) {
		const struct dpkg_package *package = &witness.dpkg.packages[i];

		if (json_object_get(witness.packages, package->name))
			examine_package(&witness.dpkg, package, json_get_string(witness.packages, package->name),
					request);
	}
	return 0;
}
