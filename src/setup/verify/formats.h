/* The reports of several boxes, for other programs. A box that could not be checked has "error" and no checks. */
#pragma once

#include "common/base/buffer.h"
#include "common/base/json.h"

/* In each, "unknown" is never a pass. */
void formats_tap(const json_t *boxes, struct buffer *text);
void formats_junit(const json_t *boxes, struct buffer *text);
void formats_prometheus(const json_t *boxes, struct buffer *text);
