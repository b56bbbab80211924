/*
 * The "explain" request: what the package manager's records say of changes. It gives evidence, and the
 * laptop judges. "packages" is {NAME: the baseline's version or ""} for each package that has changed.
 *
 *   with "names"  the result is {"newer":[packages], "made_by":{name: [packages]}}, the second for each of
 *                 those users and groups that a package's scripts mention
 *   with "paths"  there is an item for each, in order, with any of:
 *       fact       the file as it was when this evidence was taken
 *       package    the changed package that lists the path
 *       digest     true if the contents are those that the package's digests name
 *       unpacked   true if its mode, owner and target are the package's
 *       scripted   true if it last changed, or if it is gone its directory did, while the package manager ran
 *       leads_to   for a link, the package of the file at its end
 *       named_by   for a scripted path, a changed package whose installation script spells it out
 *       listed     true if any package lists the path
 */
#include <fcntl.h>
#include <glob.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/inventory/fact.h"
#include "guard/baseline/describe.h"
#include "guard/baseline/dpkg.h"
#include "guard/requests.h"

struct witness {
	struct installed installed;
	struct runs runs;
	json_t *packages;
	int64_t since;	   /* when the first of those changed */
	json_t *manifests; /* by package, each read when first needed */
	json_t *named;	   /* {path: package} of the paths in those packages' scripts */
	json_t *ucf;	   /* {path: md5} of the configuration files that scripts install with ucf */
};

static void witness_free(struct witness *witness)
{
	installed_free(&witness->installed);
	free(witness->runs.items);
	json_decref(witness->manifests);
	json_decref(witness->named);
	json_decref(witness->ucf);
}

static const struct package *changed_owner(const struct witness *witness, const char *path)
{
	const struct package *owner = installed_owner(&witness->installed, path);

	return owner && json_object_get(witness->packages, owner->name) ? owner : NULL;
}

/* Beside a configuration file that was edited, an upgrade leaves the package's own under another name. */
static char *without_dist_suffix(const char *path)
{
	const bool beside = text_ends(path, ".dpkg-dist") || text_ends(path, ".ucf-dist") || text_ends(path, ".rpmnew");

	return xstrndup(path, beside ? (size_t)(strrchr(path, '.') - path) : strlen(path));
}

static void add_package_evidence(struct witness *witness, const struct specimen *specimen, json_t *evidence)
{
	const struct package_manager *manager = witness->installed.manager;
	const struct package *owner = changed_owner(witness, specimen->listed);

	if (!owner) {
		json_object_set_new(evidence, "digest",
				    json_boolean(dpkg_sums_have(witness->ucf, specimen->listed, specimen->md5)));
		return;
	}
	if (!json_object_get(witness->manifests, owner->name))
		json_object_set_new(witness->manifests, owner->name,
				    manager->read_manifest(&witness->installed, owner));

	const struct verdict verdict =
		manager->judge(owner, json_object_get(witness->manifests, owner->name), specimen);

	json_object_update_new(evidence, json_pack("{s:o, s:b, s:b}", "package", json_text(owner->name), "digest",
						   verdict.digest, "unpacked", verdict.unpacked));
}

static void add_link_evidence(const struct witness *witness, const char *path, json_t *evidence)
{
	AUTO_FREE char *end = realpath(path, NULL);
	const struct package *owner = end ? installed_owner(&witness->installed, end) : NULL;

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
	AUTO_FREE char *listed = without_dist_suffix(path);
	AUTO_STRLIST struct strlist names = { 0 };
	AUTO_BUFFER struct buffer fact = { 0 };
	struct walk_entry entry = { 0 };
	char md5[MD5_HEX_SIZE] = "";

	strlist_split(&names, path, "/");

	const bool exists = locate(&names, &entry);
	AUTO_CLOSE int parent = entry.parent;
	const int64_t changed = nanoseconds_of(entry.status.st_ctim);
	json_t *evidence = json_pack("{s:b, s:b}", "listed", installed_owner(&witness->installed, path) != NULL,
				     "scripted", changed >= witness->since && runs_cover(&witness->runs, changed));

	if (!exists)
		return evidence;
	fact_begin(&fact, FACT_FILE, path);
	describe_entry(&fact, &entry,
		       changed_owner(witness, listed) || json_object_get(witness->ucf, listed) ? md5 : NULL);
	json_object_set_new(evidence, "fact", json_string(fact.data));
	add_package_evidence(witness, &(struct specimen){ path, listed, fact.data, md5, &entry.status }, evidence);
	if (json_get_bool(evidence, "scripted") && json_object_get(witness->named, path))
		json_object_set(evidence, "named_by", json_object_get(witness->named, path));
	if (S_ISLNK(entry.status.st_mode))
		add_link_evidence(witness, path, evidence);
	return evidence;
}

/* Adds the words of all by which a package makes things: its installation scripts and its sysusers files. */
static void add_script_words(const struct installed *installed, const struct package *package, struct strlist *words)
{
	AUTO_BUFFER struct buffer text = { 0 };
	glob_t found = { 0 };
	struct error ignored;

	installed->manager->read_scripts(package, &text);
	glob("/usr/lib/sysusers.d/*.conf", 0, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		AUTO_BUFFER struct buffer users = { 0 };

		if (installed_owner(installed, found.gl_pathv[i]) == package &&
		    file_read_optional(found.gl_pathv[i], &users, &ignored) == 0)
			buffer_printf(&text, "%s\n", buffer_text(&users));
	}
	globfree(&found);
	strlist_split(words, buffer_text(&text), " \t\n\"'=:;()<>");
}

static void note_changed_package(struct witness *witness, const struct package *package)
{
	AUTO_STRLIST struct strlist words = { 0 };

	if (package->unpacked > 0 && (witness->since == 0 || package->unpacked < witness->since))
		witness->since = package->unpacked;
	add_script_words(&witness->installed, package, &words);
	for (size_t i = 0; i < words.count; i++)
		if (*words.items[i] == '/')
			json_object_set_new(witness->named, words.items[i], json_text(package->name));
}

static int examine_paths(struct witness *witness, struct request *request, struct error *err)
{
	AUTO_STRLIST struct strlist paths = { 0 };

	witness->named = json_object();
	for (size_t i = 0; i < witness->installed.package_count; i++)
		if (json_object_get(witness->packages, witness->installed.packages[i].name))
			note_changed_package(witness, &witness->installed.packages[i]);
	witness->installed.manager->load_runs(&witness->installed, witness->packages, &witness->runs);
	if (witness->runs.superseded > 0 && witness->runs.superseded < witness->since)
		witness->since = witness->runs.superseded;
	witness->manifests = json_object();
	witness->ucf = dpkg_read_sums("/var/lib/ucf/hashfile", &witness->installed, NULL);
	json_to_strlist(json_object_get(request->arguments, "paths"), &paths);
	for (size_t i = 0; i < paths.count; i++)
		if (!request_item(request, examine(witness, paths.items[i])))
			return error_set(err, ERROR_CONNECT, "the laptop has gone");
	return 0;
}

/* rpm installs a kernel beside the older ones of its name. */
static bool succeeds_another(const struct installed *installed, const struct package *package)
{
	const size_t length = strcspn(package->name, ":") + 1;
	bool found = false;

	for (size_t i = 0; package->versioned && i < installed->package_count; i++) {
		const struct package *other = &installed->packages[i];

		if (other == package || strncmp(other->name, package->name, length) != 0 ||
		    other->unpacked > package->unpacked)
			continue;
		if (!installed->manager->is_newer(package->version, other->version))
			return false;
		found = true;
	}
	return found;
}

static void examine_package(const struct installed *installed, const struct package *package, const char *before,
			    struct request *request)
{
	AUTO_STRLIST struct strlist names = { 0 };
	AUTO_STRLIST struct strlist words = { 0 };

	if (*before ? installed->manager->is_newer(package->version, before) : succeeds_another(installed, package))
		json_array_append_new(json_ensure_array(request->result, "newer"), json_text(package->name));
	json_to_strlist(json_object_get(request->arguments, "names"), &names);
	if (names.count > 0)
		add_script_words(installed, package, &words);
	for (size_t i = 0; i < names.count; i++)
		if (strlist_has(&words, names.items[i]))
			json_array_append_new(
				json_ensure_array(json_ensure_object(request->result, "made_by"), names.items[i]),
				json_text(package->name));
}

int request_explain(struct request *request, struct error *err)
{
	CLEANUP(witness_free) struct witness witness = { .packages = json_object_get(request->arguments, "packages") };

	if (installed_load(&witness.installed, err) < 0)
		return -EIO;
	if (json_object_get(request->arguments, "paths"))
		return examine_paths(&witness, request, err);
	for (size_t i = 0; i < witness.installed.package_count; i++) {
		const struct package *package = &witness.installed.packages[i];

		if (json_object_get(witness.packages, package->name))
			examine_package(&witness.installed, package, json_get_string(witness.packages, package->name),
					request);
	}
	return 0;
}
