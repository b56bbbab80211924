#include "guard/system/sysctl.h"

#include <limits.h>
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/text.h"

static const struct sysctl_setting settings[] = {
	{ "kernel.yama.ptrace_scope", 1 }, { "kernel.kptr_restrict", 2 },
	{ "kernel.dmesg_restrict", 1 },	   { "kernel.unprivileged_bpf_disabled", 1 },
	{ "fs.protected_symlinks", 1 },	   { "fs.protected_hardlinks", 1 },
	{ "fs.protected_fifos", 1 },	   { "fs.protected_regular", 2 },
};

const struct sysctl_setting *sysctl_settings(size_t *count)
{
	*count = ARRAY_SIZE(settings);
	return settings;
}

char *sysctl_path(const struct sysctl_setting *setting)
{
	char *path = xasprintf("/proc/sys/%s", setting->key);

	for (char *dot = strchr(path, '.'); dot; dot = strchr(dot, '.'))
		*dot = '/';
	return path;
}

enum sysctl_state sysctl_read(const struct sysctl_setting *setting, unsigned *value)
{
	AUTO_FREE char *path = sysctl_path(setting);
	AUTO_BUFFER struct buffer text = { 0 };
	struct error ignored;
	unsigned long long number = 0;

	if (file_read(path, 64, &text, &ignored) < 0 || !text.data ||
	    !text_to_number(text_trim(text.data), UINT_MAX, &number))
		return SYSCTL_MISSING;
	*value = (unsigned)number;
	if (number >= setting->least)
		return SYSCTL_IN_FORCE;
	return access(path, W_OK) == 0 ? SYSCTL_WEAK : SYSCTL_WEAK_READ_ONLY;
}
