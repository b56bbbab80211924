/* dpkg's database, read directly: asking dpkg-query would take longer than hashing the files does. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "common/base/error.h"
#include "common/base/strlist.h"

#define DPKG_DIRECTORY "/var/lib/dpkg"

struct dpkg_package {
	char *name; /* as its files in info/ have it: with the architecture if it is Multi-Arch: same */
	char *version;
	char *source;
	char *state;	  /* "installed", "unpacked" and so on */
	char *needs;	  /* names with commas between them: what it depends on or recommends */
	char *provides;	  /* the same */
	char *replaces;	  /* the same */
	char *conffiles;  /* lines of " PATH MD5" */
	int64_t unpacked; /* when dpkg wrote its list of files, in nanoseconds */
};

struct dpkg_claim;

/* All zeroes is an empty database. */
struct dpkg {
	struct dpkg_package *packages;
	size_t package_count;
	struct dpkg_claim *claims; /* a hash table of who installed which path */
	size_t claim_count;
	size_t claim_capacity;
	struct strlist diversions; /* in threes: from, to, and the package that is not diverted */
	bool merged_usr;
};

void dpkg_free(struct dpkg *dpkg);

/* Reads the packages whose files are on the box. Without dpkg there are none. */
int dpkg_load(struct dpkg *dpkg, struct error *err);

/* Adds the packages in the text of a status file. */
void dpkg_parse_status(struct dpkg *dpkg, const char *text);

const struct dpkg_package *dpkg_find(const struct dpkg *dpkg, const char *name);

/* The package that installed a path, or NULL. Of several, as for a directory, the latest unpacked. */
const struct dpkg_package *dpkg_owner(const struct dpkg *dpkg, const char *path);

/* Where a path in a package's lists really is, after diversions and /usr-merging. For the caller to free. */
char *dpkg_real_path(const struct dpkg *dpkg, const struct dpkg_package *package, const char *listed);

/* The path of one of a package's control files, for the caller to free. */
char *dpkg_info_path(const struct dpkg_package *package, const char *extension);

static inline int64_t dpkg_nanoseconds(struct timespec time)
{
	return (int64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}
