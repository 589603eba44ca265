/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef UTIL_CLOCK_H
#define UTIL_CLOCK_H

#include <limits.h>
#include <stdint.h>
#include <time.h>

/* Milliseconds since some moment in the past. Setting the date does not move it. */
static inline int64_t clock_now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* The time left, as poll() takes it: 0 once the deadline has passed. */
static inline int clock_ms_until(int64_t deadline)
{
	const int64_t left = deadline - clock_now_ms();

	if (left < 0)
		return 0;
	return left > INT_MAX ? INT_MAX : (int)left;
}

#endif
