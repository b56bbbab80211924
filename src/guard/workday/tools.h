/* What the agent's programs are told about the box. secrets is what vault_read_brokered() gives. */
#pragma once

#include "common/policy/policy.h"

#define TOOLS_CLAUDE_PATH "/etc/claude-code/managed-settings.json"
#define TOOLS_CODEX_PATH "/etc/codex/config.toml"

/* A file that has this word is ours to replace and to remove. */
#define TOOLS_MARK "AGENTBOX_MANAGED"

/* Each result is the caller's to free. */

/* Lines for a shell that export each brokered secret's base URL and a placeholder. */
char *tools_environment(json_t *secrets);

/* Claude Code's managed settings, or NULL if there is nothing to say. */
char *tools_claude_settings(const struct policy *policy, json_t *secrets);

/* The owner's identity as git reads it. */
char *tools_git_config(const struct policy *policy);

/* The paragraphs of the note to agents that say what can be reached. */
char *tools_reach(const struct policy *policy, json_t *secrets);
