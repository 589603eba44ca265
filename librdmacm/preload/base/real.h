/* SPDX-License-Identifier: BSD-2-Clause */
/* The libc functions that this library interposes. */
#ifndef PRELOAD_BASE_REAL_H
#define PRELOAD_BASE_REAL_H

#include <aio.h>
#include <execinfo.h>
#include <fcntl.h>
#include <grp.h>
#include <malloc.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>
#include <wordexp.h>

#include "common/api.h"
#include "common/compat.h"
#include "common/macros.h"
#include "common/time64.h"

/* Programs built with _FORTIFY_SOURCE call these functions. */
_Noreturn void __chk_fail(void);
__attribute__((format(printf, 3, 0))) API int __vdprintf_chk(int fd, int flag, const char *format,
							     va_list arguments);

/* These came after glibc 2.28. real.c has substitutes for a libc that lacks them. */
API int close_range(unsigned int fd, unsigned int max_fd, int flags);
API void closefrom(int lowfd);
API int epoll_pwait2(int epfd, struct epoll_event *events, int maxevents,
		     const struct timespec *timeout, const sigset_t *ss);
API int execveat(int fd, const char *path, char *const argv[], char *const envp[], int flags);
API pid_t _Fork(void);
API int pidfd_spawn(int *pidfd, const char *path, const posix_spawn_file_actions_t *file_actions,
		    const posix_spawnattr_t *attrp, char *const argv[restrict],
		    char *const envp[restrict]);
API int pidfd_spawnp(int *pidfd, const char *file, const posix_spawn_file_actions_t *file_actions,
		     const posix_spawnattr_t *attrp, char *const argv[restrict],
		     char *const envp[restrict]);

#if HAS_TIME64_CALLS
API ssize_t __recvmsg64(int fd, struct msghdr *message, int flags);
API int __recvmmsg64(int fd, struct mmsghdr *messages, unsigned int count, int flags,
		     struct timespec64 *timeout);
#define REAL_TIME64_FUNCTIONS(X) X(__recvmsg64) X(__recvmmsg64)
#else
#define REAL_TIME64_FUNCTIONS(X)
#endif

/* clang-format off */
#define REAL_FUNCTIONS(X) \
	X(free) X(malloc) X(calloc) X(realloc) X(malloc_usable_size) X(memalign) X(aligned_alloc) \
	X(posix_memalign) \
	X(accept) X(accept4) X(bind) X(close) X(closefrom) X(connect) X(dup) X(dup2) \
	X(dup3) X(epoll_create) X(epoll_create1) X(epoll_ctl) X(epoll_pwait) X(epoll_pwait2) \
	X(epoll_wait) X(fcntl) X(fcntl64) X(getpeername) X(getsockname) X(getsockopt) \
	X(ioctl) X(listen) X(poll) X(ppoll) X(pselect) X(read) X(readv) X(recv) X(recvfrom) \
	X(recvmmsg) X(recvmsg) X(select) X(send) X(sendfile) X(sendfile64) X(sendmmsg) X(sendmsg) \
	X(sendto) X(setsockopt) X(shutdown) X(socket) X(splice) X(write) X(writev) \
	X(preadv2) X(preadv64v2) X(pwritev2) X(pwritev64v2) \
	X(aio_read) X(aio_read64) X(aio_write) X(aio_write64) X(lio_listio) X(lio_listio64) \
	X(fclose) X(fdopen) X(freopen) X(freopen64) X(vdprintf) X(__vdprintf_chk) X(backtrace_symbols_fd) \
	X(initgroups) X(setegid) X(seteuid) X(setgid) X(setgroups) X(setregid) X(setresgid) \
	X(setresuid) X(setreuid) X(setuid) X(setns) X(unshare) X(prctl) \
	X(execv) X(execve) X(execveat) X(execvp) X(execvpe) X(fexecve) X(popen) X(posix_spawn) \
	X(posix_spawnp) X(posix_spawn_file_actions_adddup2) X(pidfd_spawn) X(pidfd_spawnp) \
	X(system) X(wordexp) \
	X(sigaction) X(siginterrupt) X(signal) X(sigset) X(sysv_signal) \
	X(clone) X(_Fork) X(daemon) X(_exit) X(pthread_exit) X(mmap) X(syscall) \
	REAL_TIME64_FUNCTIONS(X)
/* clang-format on */

#define REAL_NUMBER(name) REAL_##name,

enum real_function {
	REAL_FUNCTIONS(REAL_NUMBER) REAL_COUNT
};

extern void *_Atomic real_functions[REAL_COUNT];

/* Never returns NULL. */
void *real_look_up(enum real_function function);

/*
 * The look-up is lazy too, since another library's constructor may call a wrapper before ours runs.
 */
static inline void *real_find(enum real_function function)
{
	void *found = atomic_load_explicit(&real_functions[function], memory_order_relaxed);

	return found ? found : real_look_up(function);
}

#define REAL(name) ((__typeof__(&(name)))real_find(REAL_##name))

/* A result that is not an errno: the wrapper must pass the call on to libc. */
#define BY_KERNEL (-(1 << 20))

/* Converts libc's convention, -1 with errno set, to a negative errno. */
static inline ssize_t negative_errno(ssize_t result)
{
	return result < 0 ? last_error() : result;
}

/* Converts a negative errno to libc's convention, for a wrapper's result. */
static inline ssize_t libc_result(ssize_t ret)
{
	return ret < 0 ? api_errno((int)ret) : ret;
}

/* True for a negative errno that reports a connection's failure, which a socket does only once. */
static inline bool is_connection_error(int ret)
{
	return ret == -ECONNRESET || ret == -ETIMEDOUT || ret == -EHOSTUNREACH;
}

#endif
