/* SPDX-License-Identifier: BSD-2-Clause */
/* Times and durations are int64_t nanoseconds. Other units appear only at the library's edges. */
#ifndef COMMON_CLOCK_H
#define COMMON_CLOCK_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS (1000 * NS_PER_US)
#define NS_PER_S  (1000 * NS_PER_MS)

/* A deadline that never comes, or a duration that never ends. */
#define NEVER INT64_MAX

/* The monotonic clock, on which all deadlines lie. */
static inline int64_t clock_now_ns(void)
{
	struct timespec now;

#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 31
	/* A wrapper may run before libc has set `environ`, when this clock_gettime() crashes. */
	if (!environ)
		syscall(SYS_clock_gettime, (long)CLOCK_MONOTONIC, &now);
	else
#endif
		clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* Converts a duration that is not negative. More than 68 years becomes NEVER. */
static inline int64_t clock_ns_of(int64_t seconds, int64_t ns)
{
	return seconds > INT32_MAX || ns > INT32_MAX * NS_PER_S ? NEVER : seconds * NS_PER_S + ns;
}

static inline bool clock_is_duration(const struct timespec *time)
{
	return time->tv_sec >= 0 && time->tv_nsec >= 0 && time->tv_nsec < NS_PER_S;
}

static inline int64_t clock_ns_after(int64_t duration)
{
	return duration == NEVER ? NEVER : clock_now_ns() + duration;
}

static inline int64_t clock_ns_until(int64_t deadline)
{
	const int64_t left = deadline == NEVER ? NEVER : deadline - clock_now_ns();

	return left > 0 ? left : 0;
}

static inline struct timespec clock_timespec(int64_t ns)
{
	const int64_t seconds = ns / NS_PER_S;

	return (struct timespec){ seconds < INT32_MAX ? (time_t)seconds : INT32_MAX,
				  (long)(ns % NS_PER_S) };
}

/* The time left as poll() takes it: in milliseconds, rounded up, or -1 for NEVER. */
static inline int clock_poll_timeout(int64_t deadline)
{
	const int64_t left = clock_ns_until(deadline);

	if (left == NEVER)
		return -1;
	return left > INT_MAX * NS_PER_MS ? INT_MAX : (int)((left + NS_PER_MS - 1) / NS_PER_MS);
}

#endif
