#include "guard/steps/undo.h"

int undo_remember(UNUSED const char *path, UNUSED struct error *err)
{
	return 0;
}

bool undo_is_armed(void)
{
	return false;
}

int undo_abandon(UNUSED struct error *err)
{
	return 0;
}

void undo_after_failure(UNUSED struct error *err)
{
}

int undo_leftovers(UNUSED struct error *err)
{
	return 0;
}
