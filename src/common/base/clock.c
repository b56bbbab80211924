#include "common/base/clock.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>

int64_t clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int clock_left(int64_t deadline)
{
	const int64_t left = deadline - clock_ms();

	if (left < 0)
		return 0;
	return left > INT_MAX ? INT_MAX : (int)left;
}

void clock_sleep(int milliseconds)
{
	struct timespec left = { milliseconds / 1000, (long)(milliseconds % 1000) * 1000000 };

	while (nanosleep(&left, &left) < 0 && errno == EINTR)
		continue;
}

const char *clock_format(time_t when, char text[CLOCK_TEXT_SIZE])
{
	struct tm parts;

	if (!gmtime_r(&when, &parts) || !strftime(text, CLOCK_TEXT_SIZE, "%Y-%m-%dT%H:%M:%SZ", &parts))
		snprintf(text, CLOCK_TEXT_SIZE, "unknown");
	return text;
}
