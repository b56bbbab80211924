/* The files under templates/, with {{name}} filled in. */
#pragma once

#include "common/base/embedded.h"
#include "common/base/error.h"

/* Names and values, alternating. */
#define VARIABLES(...) ((const char *const[]){ __VA_ARGS__, NULL })

extern const struct embedded_file embedded_templates[];

/*
 * {{guard}} is always the guard's path. A placeholder without a value is an error, and so is a value
 * with a control character, which could start a directive of its own; only a variable whose name ends
 * in _lines may hold newlines and tabs. variables may be NULL.
 */
int template_fill(const char *text, const char *const *variables, char **filled, struct error *err);

/* template_fill() for the file templates/name. */
int template_render(const char *name, const char *const *variables, char **filled, struct error *err);
