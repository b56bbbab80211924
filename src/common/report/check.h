/* The result of one check, as it travels and is printed: {"id","status","evidence","fix"}. */
#pragma once

#include "common/base/error.h"
#include "common/base/json.h"

/* Zero is "unknown", so that a result that was never filled in is not a pass. */
enum check_status { CHECK_UNKNOWN, CHECK_PASS, CHECK_FAIL, CHECK_SKIPPED, CHECK_STATUS_COUNT };

const char *check_status_name(enum check_status status);

/* fix is kept only for a check that did not pass. */
json_t *check_new(const char *id, enum check_status status, const char *evidence, const char *fix);

/* Anything that is not plainly one of the other three is unknown. */
enum check_status check_status_of(const json_t *check);

size_t checks_count(const json_t *checks, enum check_status status);

/* 1 if any check failed; else 3 if any is unknown or none passed; else 0. */
enum exit_status checks_exit_status(const json_t *checks);
