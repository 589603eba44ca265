/* SPDX-License-Identifier: BSD-2-Clause */
/* Lets the tests compile with glibc 2.28. */
#ifndef TEST_OLD_LIBC_H
#define TEST_OLD_LIBC_H

#include <signal.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#if !__GLIBC_PREREQ(2, 30)
#define gettid() ((pid_t)syscall(SYS_gettid))
#endif

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

/* The preload library defines these at run time. */
#if !__GLIBC_PREREQ(2, 35)
__attribute__((weak)) int epoll_pwait2(int, struct epoll_event *, int, const struct timespec *,
				       const sigset_t *);
#endif
#if !__GLIBC_PREREQ(2, 34)
__attribute__((weak)) int close_range(unsigned int, unsigned int, int);
__attribute__((weak)) void closefrom(int);
#define CLOSE_RANGE_CLOEXEC (1U << 2)
#endif

#endif
