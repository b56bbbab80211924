/* The agent's surroundings: its environment, the note that tells it the boundary, and git's first needs. */
#include "guard/steps/steps.h"
#include "guard/workday/home.h"
#include "guard/workday/tools.h"
#include "guard/workday/vault.h"

#define GIT_CONFIG_PATH CONFIG_DIRECTORY "/gitconfig"

static int write_environment_and_note(struct step_run *run, struct error *err)
{
	AUTO_JSON json_t *secrets = NULL;

	if (vault_read_brokered(&secrets, err) < 0)
		return -EIO;

	AUTO_FREE char *exports = tools_environment(secrets);
	AUTO_FREE char *reach = tools_reach(run->policy, secrets);

	if (step_template(run, HOME_ENVIRONMENT_PATH, "agent-environment", VARIABLES("broker_lines", exports), 0644,
			  err) < 0 ||
	    step_template(run, HOME_NOTE_PATH, "agent-note",
			  VARIABLES("user", run->policy->agent.user, "reach_lines", reach, "secrets", VAULT_PLAIN),
			  0644, err) < 0)
		return -EIO;
	return 0;
}

static int prepare_git(struct step_run *run, struct error *err)
{
	AUTO_FREE char *identity = tools_git_config(run->policy);

	if (step_file(run, GIT_CONFIG_PATH, identity, ROOT_MODE(0644), err) < 0 ||
	    step_line(run, "/etc/gitconfig", "[include] path = " GIT_CONFIG_PATH, err) < 0)
		return -EIO;
	return step_template(run, "/etc/ssh/ssh_config.d/agentbox.conf", "agent-ssh_config",
			     VARIABLES("user", run->policy->agent.user, "known_hosts", VAULT_KNOWN_HOSTS), 0644, err);
}

/* The home is the agent's to spoil, so what goes wrong there is a note and never stops an apply. */
static void furnish_home(struct step_run *run)
{
	AUTO_JSON json_t *arguments = json_pack("{s:s, s:b}", "user", run->policy->agent.user, "dry", run->dry);
	AUTO_JSON json_t *result = json_object();
	struct request request = { .arguments = arguments, .result = result, .output = -1 };
	struct error err = { 0 };
	struct account agent;
	const json_t *line = NULL;
	size_t i = 0;

	if (agent_of_request(&request, &agent, &err) < 0 && run->dry)
		return;
	if (err.message[0] || agent_call(&request, &agent, home_furnish, &err) < 0)
		step_note(run, "The agent's home was not set up: %s", err.message);
	json_array_foreach(json_object_get(result, "changes"), i, line)
		step_change(run, "%s", json_string_value(line));
	json_array_foreach(json_object_get(result, "notes"), i, line)
		step_note(run, "In the agent's home: %s", json_string_value(line));
}

static int converge(struct step_run *run, struct error *err)
{
	if (write_environment_and_note(run, err) < 0 || prepare_git(run, err) < 0)
		return -EIO;
	/* A quarantined home is evidence. */
	if (!file_exists(QUARANTINE_PATH))
		furnish_home(run);
	return 0;
}

const struct step step_agent_workspace = { "agent.workspace", PHASE_PREPARE, converge };
