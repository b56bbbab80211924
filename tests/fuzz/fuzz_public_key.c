/* Whatever parses as a key is written as one printable line, without options, for the same key. */
#include <stdint.h>

#include "common/base/alloc.h"
#include "common/base/text.h"
#include "common/policy/public_key.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	AUTO_PUBLIC_KEY struct public_key first = { 0 };
	AUTO_PUBLIC_KEY struct public_key second = { 0 };
	struct error err;

	if (public_key_parse(text, &first, &err) < 0)
		return 0;

	AUTO_FREE char *line = public_key_format(&first);
	AUTO_FREE char *printable = text_printable(line);

	if (public_key_has_option(&first, "from") && !*first.options)
		abort();
	if (!text_equal(line, printable) || public_key_parse(line, &second, &err) < 0 || *second.options ||
	    !text_equal(first.fingerprint, second.fingerprint))
		abort();
	return 0;
}
