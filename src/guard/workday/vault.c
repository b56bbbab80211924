#include "guard/workday/vault.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/text.h"

int vault_names(const char *directory, struct strlist *names, struct error *err)
{
	AUTO_STRLIST struct strlist all = { 0 };

	if (file_list(directory, &all, err) < 0)
		return -EIO;
	for (size_t i = 0; i < all.count; i++) {
		char *name = all.items[i];

		if (text_equal(directory, VAULT_BROKERED) && text_ends(name, ".json"))
			name[strlen(name) - strlen(".json")] = '\0';
		if (name[0] != '.')
			strlist_add(names, name);
	}
	return 0;
}

int vault_read_brokered(json_t **secrets, struct error *err)
{
	AUTO_STRLIST struct strlist names = { 0 };
	AUTO_JSON json_t *all = json_object();

	if (vault_names(VAULT_BROKERED, &names, err) < 0)
		return -EIO;
	for (size_t i = 0; i < names.count; i++) {
		AUTO_FREE char *path = xasprintf(VAULT_BROKERED "/%s.json", names.items[i]);
		json_t *secret = NULL;

		/* The parser's own words would quote the file. */
		if (json_read_file(path, FILE_CONFIG_MAX, &secret, err) < 0)
			return error_set(err, ERROR_RECORD, "cannot read %s. Remove that secret and add it again",
					 path);
		json_object_set_new(all, names.items[i], secret);
	}
	*secrets = TAKE(all);
	return 0;
}

char *vault_base_url(const char *name)
{
	return xasprintf("http://127.0.0.1:%d/%s", BROKER_PORT, name);
}
