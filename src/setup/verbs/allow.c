#include "setup/egress/overlay.h"
#include "setup/verbs/verbs.h"

static int run(const struct command *command, struct error *err)
{
	return overlay_command(command, "allow", err);
}

const struct verb verb_allow = {
	.name = "allow",
	.arguments = "BOX ENTRY...",
	.summary = "let the agent reach a host, at once and for good",
	.example = "allow web1 docs.example.org",
	.least = 2,
	.most = ARGUMENTS_ANY,
	.options = (const struct option_spec[]){ { "--remove", NULL, "take back an earlier allow" }, { 0 } },
	.connects = true,
	.run = run,
};
