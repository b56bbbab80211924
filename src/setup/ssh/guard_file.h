/* The guard executables that came with this program: agentbox-guard-ARCH, named as by uname -m. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/digest.h"
#include "common/base/error.h"

struct guard_file {
	const char *architecture;
	struct buffer bytes;
	char digest[DIGEST_HEX_SIZE];
};

enum { GUARD_FILES_MAX = 2 };

struct guard_files {
	struct guard_file items[GUARD_FILES_MAX];
	size_t count;
};

/* Keeps argv[0], which must outlive every other call. */
void guard_file_set_program(const char *argv0);

/* Reads those in $AGENTBOX_GUARD_DIR, or else beside this program, or else where make install puts them. */
int guard_files_load(struct guard_files *files, struct error *err);
void guard_files_free(struct guard_files *files);
