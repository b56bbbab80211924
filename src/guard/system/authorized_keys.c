#include "guard/system/authorized_keys.h"

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/policy/public_key.h"

char *authorized_keys_path(const struct account *account)
{
	return xasprintf("%s/.ssh/authorized_keys", account->home);
}

char *authorized_keys_text(const struct strlist *keys)
{
	struct buffer text = { 0 };

	for (size_t i = 0; i < keys->count; i++)
		buffer_add_line(&text, keys->items[i]);
	return buffer_take(&text);
}

bool authorized_keys_has(const char *text, const char *line)
{
	AUTO_PUBLIC_KEY struct public_key wanted = { 0 };
	AUTO_STRLIST struct strlist lines = { 0 };
	struct error ignored;

	if (public_key_parse(line, &wanted, &ignored) < 0)
		return false;
	strlist_split(&lines, text, "\n");
	for (size_t i = 0; i < lines.count; i++) {
		AUTO_PUBLIC_KEY struct public_key key = { 0 };

		if (public_key_parse(lines.items[i], &key, &ignored) == 0 &&
		    text_equal(key.fingerprint, wanted.fingerprint) && !public_key_has_option(&key, "cert-authority"))
			return true;
	}
	return false;
}
