/* Questions for the user. Nothing is ever asked without a terminal. */
#pragma once

#include <stdbool.h>

#include "common/base/error.h"

enum { PROMPT_ANSWER_SIZE = 4096 };

/* True if standard input and standard error are a terminal, and prompt_forbid() was not called. */
bool prompt_possible(void);

/* For a process that runs beside others, and so must not ask. */
void prompt_forbid(void);

/* True only for a yes typed at a terminal. */
PRINTF_LIKE(1, 2) bool prompt_confirm(const char *format, ...);

/* Reads a line without echo. False without a terminal. The caller wipes the answer. */
bool prompt_secret(const char *question, char answer[PROMPT_ANSWER_SIZE]);
