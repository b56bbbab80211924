#include <fcntl.h>
#include <stdio.h>

#include "guard/steps/steps.h"
#include "guard/system/sysctl.h"

static int raise_setting(struct step_run *run, const struct sysctl_setting *setting, struct error *err)
{
	AUTO_FREE char *path = sysctl_path(setting);

	if (!step_change(run, "set %s to %u", setting->key, setting->least))
		return 0;

	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	if (fd < 0 || dprintf(fd, "%u\n", setting->least) < 0)
		return error_errno(err, "cannot set %s", setting->key);
	return 0;
}

static int converge(struct step_run *run, struct error *err)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_STRLIST struct strlist out_of_reach = { 0 };
	size_t count = 0;
	const struct sysctl_setting *settings = sysctl_settings(&count);

	buffer_add_line(&text, "# Written by agentbox-setup. The next apply replaces any change.");
	for (size_t i = 0; i < count; i++) {
		unsigned value = 0;
		const enum sysctl_state state = sysctl_read(&settings[i], &value);

		if (state == SYSCTL_WEAK && raise_setting(run, &settings[i], err) < 0)
			return -EIO;
		if (state == SYSCTL_WEAK_READ_ONLY || state == SYSCTL_MISSING)
			strlist_add(&out_of_reach, settings[i].key);
		/* The dash lets a boot go on quietly where the kernel refuses. */
		buffer_printf(&text, "-%s = %u\n", settings[i].key,
			      state == SYSCTL_IN_FORCE ? value : settings[i].least);
	}
	if (out_of_reach.count > 0) {
		AUTO_FREE char *keys = strlist_join(&out_of_reach, ", ");

		step_note(run, "This kernel does not let us set %s (a container?).", keys);
	}
	return step_bytes(run, SYSCTL_FILE_PATH, &text, ROOT_MODE(0644), err);
}

const struct step step_system_sysctl = { "system.sysctl", PHASE_PREPARE, converge };
