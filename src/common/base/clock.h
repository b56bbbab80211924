#pragma once

#include <stdint.h>
#include <time.h>

enum { CLOCK_TEXT_SIZE = sizeof("2000-01-01T00:00:00Z") };

/* Milliseconds on a clock that never steps, for deadlines. */
int64_t clock_ms(void);

/* What remains until a deadline, never negative, fit for poll(). */
int clock_left(int64_t deadline);

void clock_sleep(int milliseconds);

/* RFC 3339 in UTC. Returns text. */
const char *clock_format(time_t when, char text[CLOCK_TEXT_SIZE]);
