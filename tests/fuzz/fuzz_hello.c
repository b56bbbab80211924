/* However a client's bytes are split, the gate reaches one verdict. */
#include <stdlib.h>
#include <string.h>

#include "guard/gate/hello.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char whole_name[HELLO_NAME_SIZE];
	char part_name[HELLO_NAME_SIZE];
	const enum hello_result whole = hello_parse(data, size, whole_name);

	if ((whole == HELLO_NAMED) != (whole_name[0] != '\0'))
		abort();
	for (size_t eighth = 1; eighth < 8; eighth++) {
		const enum hello_result part = hello_parse(data, size * eighth / 8, part_name);

		if (part != HELLO_INCOMPLETE && (part != whole || strcmp(part_name, whole_name) != 0))
			abort();
	}
	return 0;
}
