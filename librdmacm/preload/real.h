/* SPDX-License-Identifier: BSD-2-Clause */
/* The functions that this library stands in front of. */
#ifndef PRELOAD_REAL_H
#define PRELOAD_REAL_H

#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "util/api.h"

/* clang-format off */
#define REAL_FUNCTIONS(X) \
	X(accept) X(accept4) X(bind) X(close) X(close_range) X(closefrom) X(connect) X(dup) X(dup2) \
	X(dup3) X(epoll_create) X(epoll_create1) X(epoll_ctl) X(epoll_pwait) X(epoll_pwait2) \
	X(epoll_wait) X(fcntl) X(fcntl64) X(fdopen) X(getpeername) X(getsockname) X(getsockopt) \
	X(ioctl) X(listen) X(poll) X(ppoll) X(pselect) X(read) X(readv) X(recv) X(recvfrom) \
	X(recvmmsg) X(recvmsg) X(select) X(send) X(sendfile) X(sendfile64) X(sendmmsg) X(sendmsg) \
	X(sendto) X(setsockopt) X(shutdown) X(socket) X(splice) X(write) X(writev) \
	X(initgroups) X(setegid) X(seteuid) X(setgid) X(setgroups) X(setregid) X(setresgid) \
	X(setresuid) X(setreuid) X(setuid) X(syscall)
/* clang-format on */

#define REAL_NUMBER(name) REAL_##name,

enum real_function {
	REAL_FUNCTIONS(REAL_NUMBER) REAL_COUNT
};

extern void *_Atomic real_functions[REAL_COUNT];

void *real_look_up(enum real_function function);

/* Another library's constructor may call before ours has run. */
static inline void *real_find(enum real_function function)
{
	void *found = atomic_load_explicit(&real_functions[function], memory_order_relaxed);

	return found ? found : real_look_up(function);
}

#define REAL(name) ((__typeof__(&(name)))real_find(REAL_##name))

bool is_own_code(const void *address);

/* In a wrapper: whether librdmacm, or this library, is the caller. Those want the kernel's. */
#define CALLED_FROM_WITHIN() is_own_code(__builtin_return_address(0))

/* Not an errno: the call is the kernel's to make. */
#define BY_KERNEL (-(1 << 20))

#endif
