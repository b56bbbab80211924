#include "common/base/embedded.h"

#include "common/base/text.h"

const char *embedded_find(const struct embedded_file *table, const char *name)
{
	for (; table->name; table++)
		if (text_equal(table->name, name))
			return table->text;
	return NULL;
}
