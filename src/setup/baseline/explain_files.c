/*
 * Which files are a changed package's doing. Such a file is explained if its package is; if not, it still
 * gets the package as its reason, so that a report can put the two together.
 */
#include <fnmatch.h>
#include <string.h>
#include <sys/stat.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "setup/baseline/danger.h"
#include "setup/baseline/explain.h"

#define CONTROL_DIRECTORY "/var/lib/dpkg/info/"

/*
 * What packages' scripts generate, and so no digest exists for. Each is either written anew from inputs that
 * are compared themselves, or is a list whose effects are. Stars match slashes.
 */
static const char *const products[] = {
	"/boot/efi/EFI/*",
	"/boot/grub/*",
	"/boot/initrd.img*",
	"/boot/initramfs-*",
	"/boot/vmlinuz",
	"/boot/vmlinuz.old",
	"/initrd.img*",
	"/vmlinuz*",
	"/etc/apt/apt.conf.d/01autoremove-kernels",
	"/etc/ca-certificates.conf*",
	"/etc/ld.so.cache",
	"/etc/mailcap",
	"/etc/shells",
	"/etc/ssl/certs/ca-certificates.crt",
	"/usr/*/__pycache__",
	"/usr/*/__pycache__/*.pyc",
	"/usr/lib/*.cache",
	"/usr/lib/locale/locale-archive",
	"/usr/lib/modules/*/modules.*",
	"/usr/lib/udev/hwdb.bin",
	"/usr/share/*.cache",
	"/usr/share/info/dir*",
	"/usr/share/mime/*",
	"/var/lib/dpkg/diversions",
	"/var/lib/dpkg/statoverride",
};

static bool is_product(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(products); i++)
		if (fnmatch(products[i], path, 0) == 0)
			return true;
	return false;
}

bool change_keeps_access(const struct change *change)
{
	static const char *const fields[] = { "type", "mode", "uid", "gid", "capabilities", "acl", "default-acl" };

	for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
		if (!change_keeps(change, fields[i]))
			return false;
	return true;
}

static bool grants_nothing(const char *fact)
{
	return !danger_is_privileged(fact) && !danger_is_writable(fact) && fact_is(fact, "acl", "") &&
	       fact_is(fact, "default-acl", "") && fact_is(fact, "unread", "");
}

static bool only_root_writes(const char *fact)
{
	return grants_nothing(fact) && fact_is(fact, "uid", "0") &&
	       (fact_is(fact, "gid", "0") || !(danger_mode(fact) & S_IWGRP));
}

/* dpkg keeps digests of contents, and no record of modes or owners. */
static bool access_is_packages(const struct change *change, const json_t *evidence)
{
	if (json_get_bool(evidence, "unpacked") || change_keeps_access(change))
		return true;
	return !change->before && (only_root_writes(change->after) ||
				   (json_get_bool(evidence, "scripted") && grants_nothing(change->after)));
}

static bool is_as_installed(const struct change *change, const json_t *evidence)
{
	if (fact_is(change->after, "type", "file"))
		return json_get_bool(evidence, "digest") && access_is_packages(change, evidence);
	if (fact_is(change->after, "type", "directory"))
		return !change->before && access_is_packages(change, evidence);
	/* dpkg leaves a link alone that someone has put in a directory's place. */
	return fact_is(change->after, "type", "link") && json_get_bool(evidence, "unpacked") &&
	       (!fact_is(change->before, "type", "directory") || json_get_bool(evidence, "scripted"));
}

static const struct change *package_named(const struct explainer *explainer, const char *name)
{
	return *name ? drift_find(explainer->drift, FACT_PACKAGE, name) : NULL;
}

static void attribute(struct change *change, const struct change *package)
{
	if (package)
		change_attribute(change, package->explained, "the package %s", package->subject);
}

/* Nothing tells whose script it was, so any explained package will do. */
static void attribute_to_scripts(const struct explainer *explainer, struct change *change)
{
	const struct drift *drift = explainer->drift;
	bool explained = false;

	for (size_t i = 0; i < drift->count && drift->changes[i].kind <= FACT_PACKAGE && !explained; i++)
		explained = drift->changes[i].kind == FACT_PACKAGE && drift->changes[i].explained;
	change_attribute(change, explained, "packages' scripts");
}

/* The package that a file in dpkg's own directory is about. */
static const struct change *controlled_package(const struct explainer *explainer, const char *path)
{
	const char *name = text_starts(path, CONTROL_DIRECTORY) ? path + strlen(CONTROL_DIRECTORY) : "";
	const char *extension = strrchr(name, '.');
	AUTO_FREE char *package = xstrndup(name, extension ? (size_t)(extension - name) : 0);

	return package_named(explainer, package);
}

static void explain_removed(const struct explainer *explainer, struct change *change, const json_t *evidence)
{
	AUTO_FREE char *owner = fact_get(change->before, "#package");
	const struct change *controlled = controlled_package(explainer, change->subject);

	if (json_get_bool(evidence, "listed"))
		return;
	if (*owner)
		attribute(change, package_named(explainer, owner));
	else if (controlled && json_get_bool(evidence, "scripted"))
		attribute(change, controlled);
	else if (is_product(change->subject) && json_get_bool(evidence, "scripted"))
		attribute_to_scripts(explainer, change);
}

/* For what no package lists, and that last changed while dpkg ran. */
static void explain_scripted(const struct explainer *explainer, struct change *change, const json_t *evidence)
{
	const struct change *controlled = controlled_package(explainer, change->subject);
	const struct change *namer = package_named(explainer, json_get_string(evidence, "named_by"));

	if (fact_is(change->after, "type", "link")) {
		attribute(change, package_named(explainer, json_get_string(evidence, "leads_to")));
		if (is_product(change->subject))
			attribute_to_scripts(explainer, change);
		return;
	}
	if (!access_is_packages(change, evidence))
		return;
	if (controlled)
		attribute(change, controlled);
	else if (is_product(change->subject) || json_get_bool(evidence, "digest") ||
		 (!change->before && fact_is(change->after, "type", "directory")))
		attribute_to_scripts(explainer, change);
	/* Only a new file: a script that edits an old one keeps what others have put there. */
	else if (!change->before)
		attribute(change, namer);
}

/* Some scripts make a link anew that their package also ships. */
static bool is_remade_link(const struct change *change, const struct change *package)
{
	return package && fact_is(change->after, "type", "link") && (!change->before || change_keeps(change, "type"));
}

void explain_package_file(struct explainer *explainer, struct change *change, const json_t *evidence)
{
	const char *examined = json_get_string(evidence, "fact");
	const struct change *package = package_named(explainer, json_get_string(evidence, "package"));
	/* Evidence counts only if it is about the very file that was compared. */
	const bool same =
		change->after ? fact_is_valid(examined) && fact_same_state(examined, change->after) : !*examined;
	const bool scripted = same && json_get_bool(evidence, "scripted");

	if (is_account_file(change->subject)) {
		if (!scripted && !managed_last_step(explainer->managed, change->subject, change->after))
			explainer->accounts_scripted = false;
		return;
	}
	if (!same)
		return;
	if (!change->after)
		explain_removed(explainer, change, evidence);
	else if (package && is_as_installed(change, evidence))
		attribute(change, package);
	else if (scripted &&
		 (!json_get_bool(evidence, "listed") || is_product(change->subject) || is_remade_link(change, package)))
		explain_scripted(explainer, change, evidence);
}
