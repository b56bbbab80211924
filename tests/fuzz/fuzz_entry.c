/* Whatever parses as an entry has a canonical form that means the same. */
#include <stdint.h>

#include "common/base/alloc.h"
#include "common/policy/entry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_FREE char *text = xstrndup((const char *)data, size);
	struct egress_entry first;
	struct egress_entry second;
	struct error err;

	if (egress_entry_parse(text, &first, &err) < 0)
		return 0;

	AUTO_FREE char *canonical = egress_entry_format(&first);

	if (egress_entry_parse(canonical, &second, &err) < 0 || second.path_dropped ||
	    !egress_entry_covers(&first, &second) || !egress_entry_covers(&second, &first))
		abort();
	return 0;
}
