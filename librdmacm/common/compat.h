/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What the oldest supported systems lack, under its usual name: glibc 2.28, musl, and the headers
 * of Linux 4.18. preload/base/real.c covers the functions that the preload library wraps.
 */
#ifndef COMMON_COMPAT_H
#define COMMON_COMPAT_H

#include <errno.h>
#include <fcntl.h>
#include <locale.h>
#include <pthread.h>
#include <semaphore.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"

#ifdef __GLIBC__
#define HAS_GLIBC(minor) __GLIBC_PREREQ(2, minor)
#else
#define HAS_GLIBC(minor) 0
#endif

/* Whether programs that are built with _TIME_BITS=64 call libc by other names. */
#if defined(__GLIBC__) && __WORDSIZE == 32 && (!defined(__TIMESIZE) || __TIMESIZE == 32)
#define HAS_TIME64_CALLS 1
#else
#define HAS_TIME64_CALLS 0
#endif

/* Since Linux 5.1, a new system call has the same number on all common architectures. */
#ifndef SYS_io_uring_setup
#define SYS_io_uring_setup 425
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

#ifndef CLOSE_RANGE_UNSHARE
#define CLOSE_RANGE_UNSHARE (1U << 1)
#endif
#ifndef F_SEAL_FUTURE_WRITE
#define F_SEAL_FUTURE_WRITE 0x10
#endif

/* Linux 5.1 split these options by the width of time_t. 32-bit musl knows only the new ones. */
#ifndef SO_RCVTIMEO_NEW
#define SO_TIMESTAMP_OLD    29
#define SO_TIMESTAMPNS_OLD  35
#define SO_TIMESTAMPING_OLD 37
#define SO_TIMESTAMP_NEW    63
#define SO_TIMESTAMPNS_NEW  64
#define SO_TIMESTAMPING_NEW 65
#define SO_RCVTIMEO_NEW	    66
#define SO_SNDTIMEO_NEW	    67
#define SO_RCVTIMEO_OLD	    (SO_RCVTIMEO == SO_RCVTIMEO_NEW ? 20 : SO_RCVTIMEO)
#define SO_SNDTIMEO_OLD	    (SO_SNDTIMEO == SO_SNDTIMEO_NEW ? 21 : SO_SNDTIMEO)
#endif

#if !HAS_GLIBC(30)
/* Weak, so that a build for an old libc uses it where it runs on a newer one. */
__attribute__((weak)) int sem_clockwait(sem_t *, clockid_t, const struct timespec *);

static inline int64_t compat_ns_until(const struct timespec *limit)
{
	return clock_ns_until(clock_ns_of(limit->tv_sec, limit->tv_nsec));
}

/* Moves a time from CLOCK_MONOTONIC to CLOCK_REALTIME, which the older wait uses. */
static inline const struct timespec *compat_realtime(const struct timespec *limit,
						     struct timespec *real)
{
	const struct timespec left = clock_timespec(compat_ns_until(limit));

	clock_gettime(CLOCK_REALTIME, real);
	real->tv_sec += left.tv_sec < 86400 ? left.tv_sec : 86400;
	real->tv_sec += (real->tv_nsec + left.tv_nsec) / NS_PER_S;
	real->tv_nsec = (real->tv_nsec + left.tv_nsec) % NS_PER_S;
	return real;
}

/* The wait does not time out early if the real-time clock is set forward. */
static inline int compat_sem_clockwait(sem_t *sem, clockid_t clock, const struct timespec *limit)
{
	struct timespec real;
	int ret;

	if (sem_clockwait)
		return sem_clockwait(sem, clock, limit);
	do
		ret = sem_timedwait(sem, compat_realtime(limit, &real));
	while (ret && errno == ETIMEDOUT && compat_ns_until(limit));
	return ret;
}

/* This takes only CLOCK_MONOTONIC. */
#define sem_clockwait compat_sem_clockwait
#define gettid()      ((pid_t)syscall(SYS_gettid))
#endif

#if !HAS_GLIBC(32)
/* The C locale is a static object, so nothing is allocated. */
#define strerrordesc_np(error) strerror_l(error, newlocale(LC_ALL_MASK, "C", (locale_t)0))
#endif

#ifndef TEMP_FAILURE_RETRY
#define TEMP_FAILURE_RETRY(call)                                 \
	__extension__({                                          \
		long retried;                                    \
                                                                 \
		while ((retried = (call)) < 0 && errno == EINTR) \
			continue;                                \
		retried;                                         \
	})
#endif

#endif
