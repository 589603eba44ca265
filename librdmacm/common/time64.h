/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * For wrappers of the names by which a 32-bit program that is built with _TIME_BITS=64 calls libc.
 * Every time that they take is a duration, so it can be narrowed for the ordinary wrapper.
 */
#ifndef COMMON_TIME64_H
#define COMMON_TIME64_H

#include <limits.h>
#include <stdint.h>
#include <sys/param.h>
#include <sys/select.h>

#include "common/api.h"
#include "common/compat.h"

/* struct timespec in a program that is built with _TIME_BITS=64. */
struct timespec64 {
	int64_t tv_sec;
	int64_t tv_nsec; /* on 32-bit machines the high half is padding */
};

#if HAS_TIME64_CALLS

struct timeval64 {
	int64_t tv_sec;
	int64_t tv_usec;
};

/* Declares and starts a wrapper. */
#define WRAPPER(...)     \
	API __VA_ARGS__; \
	__VA_ARGS__

/* A negative value stays negative, so that it is still refused. */
static inline long narrow(int64_t value)
{
	return (long)MAX(MIN(value, LONG_MAX), LONG_MIN);
}

/* The result lasts until the end of the block. */
#define NARROWED(time) \
	((time) ? &(struct timespec){ narrow((time)->tv_sec), (long)(time)->tv_nsec } : NULL)

static inline int select_time64(int end, fd_set *read, fd_set *write, fd_set *except,
				struct timeval64 *timeout)
{
	struct timeval left;
	int64_t excess;
	int result;

	if (!timeout)
		return select(end, read, write, except, NULL);
	left = (struct timeval){ narrow(timeout->tv_sec), narrow(timeout->tv_usec) };
	excess = timeout->tv_sec - left.tv_sec;
	result = select(end, read, write, except, &left);
	*timeout = (struct timeval64){ left.tv_sec + excess, left.tv_usec };
	return result;
}

#endif

#endif
