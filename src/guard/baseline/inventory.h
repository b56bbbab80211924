/* The parts of the "baseline" request, each of which finds facts of its own kinds. */
#pragma once

#include "common/inventory/fact.h"
#include "guard/baseline/installed.h"
#include "guard/baseline/stream.h"
#include "guard/system/account.h"

struct inventory {
	const char *agent_name;
	struct account agent; /* with no home and nobody's uid if there is no such user */
	struct strlist ignore;
	struct strlist foreign_mounts;
	struct installed installed;
	struct strlist facts; /* all but the system's files, which are streamed */
};

typedef int inventory_part(struct inventory *inventory, struct error *err);

inventory_part inventory_accounts;
inventory_part inventory_keys;
inventory_part inventory_listeners;
inventory_part inventory_rules;
inventory_part inventory_packages;

int inventory_files(const struct inventory *inventory, struct stream *stream, struct error *err);

/* A child that reads the agent's home as the agent, while the system's files are being read. */
struct home_reader {
	pid_t pid;
	int output;
};

int home_reader_start(const struct inventory *inventory, struct home_reader *reader, struct error *err);
/* Adds what it found. Nothing that the agent does to its home makes this fail. */
void home_reader_finish(struct home_reader *reader, struct inventory *inventory, struct stream *stream);
