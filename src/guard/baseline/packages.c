/* The installed packages. */
#include <string.h>

#include "common/base/alloc.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "guard/baseline/inventory.h"

/* True if apt installed the package only because another needed it. */
static bool is_automatic(const char *extended_states, const char *name)
{
	AUTO_FREE char *label = xasprintf("Package: %.*s\n", (int)strcspn(name, ":"), name);
	const char *stanza = strstr(extended_states, label);
	const char *flag = stanza ? strstr(stanza, "Auto-Installed: ") : NULL;

	return flag && text_starts(flag, "Auto-Installed: 1");
}

static void add_dpkg_package(struct inventory *inventory, const struct dpkg_package *package, bool automatic)
{
	struct buffer line = { 0 };

	fact_begin(&line, FACT_PACKAGE, package->name);
	fact_add(&line, "version", package->version);
	fact_add(&line, "state", package->state);
	fact_add(&line, "#source", package->source);
	fact_addf(&line, "#unpacked", "%lld", (long long)package->unpacked);
	fact_add(&line, "#automatic", automatic ? "yes" : "no");
	fact_add(&line, "#needs", package->needs);
	fact_add(&line, "#provides", package->provides);
	fact_add(&line, "#replaces", package->replaces);
	strlist_adopt(&inventory->facts, buffer_take(&line));
}

static int add_rpm_packages(struct inventory *inventory, struct error *err)
{
	AUTO_BUFFER struct buffer output = { 0 };
	AUTO_STRLIST struct strlist words = { 0 };

	if (process_call(ARGV("rpm", "--query", "--all", "--queryformat", "%{NAME}.%{ARCH} %{EVR}\n"), &output, err) <
	    0)
		return -EIO;
	strlist_split(&words, buffer_text(&output), " \n");
	for (size_t i = 0; i + 1 < words.count; i += 2) {
		fact_begin(&output, FACT_PACKAGE, words.items[i]);
		fact_add(&output, "version", words.items[i + 1]);
		strlist_add(&inventory->facts, output.data);
	}
	return 0;
}

int inventory_packages(struct inventory *inventory, struct error *err)
{
	AUTO_BUFFER struct buffer states = { 0 };
	const struct dpkg *dpkg = &inventory->dpkg;

	if (dpkg_load(&inventory->dpkg, err) < 0 ||
	    file_read_optional("/var/lib/apt/extended_states", &states, err) < 0)
		return -EIO;
	if (dpkg->package_count == 0 && process_on_path("rpm"))
		return add_rpm_packages(inventory, err);
	for (size_t i = 0; i < dpkg->package_count; i++)
		add_dpkg_package(inventory, &dpkg->packages[i],
				 is_automatic(buffer_text(&states), dpkg->packages[i].name));
	return 0;
}
