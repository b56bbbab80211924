#include "setup/help.h"

#include <curl/curl.h>
#include <jansson.h>
#include <libconfig.h>
#include <nettle/version.h>

#include "common/base/alloc.h"
#include "setup/ssh/library.h"

void help_overview(const struct verb *const *verbs)
{
	puts("Turn a fresh server into a proven box for a coding agent.\n\n"
	     "Usage: agentbox-setup USER@HOST\n"
	     "       agentbox-setup VERB [ARGUMENT...] [OPTION...]\n\n"
	     "Verbs:");
	for (; *verbs; verbs++)
		printf("  %-11s %s\n", (*verbs)->name, (*verbs)->summary);
	puts("\nExit status: 0 done, 1 a check failed or the box drifted, 2 bad usage or policy,\n"
	     "3 could not do it or could not tell.\n\n"
	     "See agentbox-setup VERB --help, agentbox-setup(1) and agentbox-policy(5).");
}

static void print_options(const struct option_spec *table)
{
	for (; table && table->name; table++) {
		AUTO_FREE char *left = xasprintf("%s %s", table->name, table->value ? table->value : "");

		printf("  %-23s %s\n", left, table->help);
	}
}

void help_verb(const struct verb *verb)
{
	printf("agentbox-setup %s: %s\n\n", verb->name, verb->summary);
	printf("Usage: agentbox-setup %s%s%s\n\nOptions:\n", verb->name, *verb->arguments ? " " : "", verb->arguments);
	print_options(verb->options);
	print_options(verb->connects ? command_ssh_options : NULL);
	print_options(command_common_options);
	printf("\nFormats: text|json%s%s\n", verb->formats ? "|" : "", verb->formats ? verb->formats : "");
	printf("\nExample:\n  agentbox-setup %s\n", verb->example);
}

void help_version(void)
{
	printf("agentbox-setup %s\n", PACKAGE_VERSION);
	printf("libssh %s\n", ssh_version(0));
	printf("libconfig %d.%d.%d\n", LIBCONFIG_VER_MAJOR, LIBCONFIG_VER_MINOR, LIBCONFIG_VER_REVISION);
	printf("jansson %s\n", jansson_version_str());
	printf("nettle %d.%d\n", nettle_version_major(), nettle_version_minor());
	printf("libcurl %s\n", curl_version_info(CURLVERSION_NOW)->version);
}
