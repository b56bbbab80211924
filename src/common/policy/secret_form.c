#include "common/policy/secret_form.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

static bool is_made_of(const char *name, const char *first, const char *all)
{
	return strspn(name, first) > 0 && !name[strspn(name, all)] && strlen(name) <= SECRET_NAME_MAX;
}

bool secret_name_valid(const char *name)
{
	return is_made_of(name, LETTERS, LETTERS DIGITS "-_");
}

bool secret_directory_valid(const char *name)
{
	return is_made_of(name, LETTERS DIGITS "_", LETTERS DIGITS "-_.");
}
