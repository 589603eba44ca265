// SPDX-License-Identifier: BSD-2-Clause
/* The waits and socket calls of 32-bit programs with 64-bit time; see common/time64.h. */
#include <poll.h>
#include <sys/socket.h>

#include "common/time64.h"
#include "sim/libc/wrappers.h"

#if HAS_TIME64_CALLS

_Noreturn void __chk_fail(void);

WRAPPER(int __ppoll64(struct pollfd *fds, nfds_t count, const struct timespec64 *timeout,
		      const sigset_t *mask))
{
	return ppoll(fds, count, NARROWED(timeout), mask);
}

WRAPPER(int __ppoll64_chk(struct pollfd *fds, nfds_t count, const struct timespec64 *timeout,
			  const sigset_t *mask, size_t room))
{
	if (room / sizeof(*fds) < count)
		__chk_fail();
	return __ppoll64(fds, count, timeout, mask);
}

WRAPPER(int __select64(int end, fd_set *read, fd_set *write, fd_set *except,
		       struct timeval64 *timeout))
{
	return select_time64(end, read, write, except, timeout);
}

WRAPPER(int __pselect64(int end, fd_set *read, fd_set *write, fd_set *except,
			const struct timespec64 *timeout, const sigset_t *mask))
{
	return pselect(end, read, write, except, NARROWED(timeout), mask);
}

API ssize_t __recvmsg64(int fd, struct msghdr *message, int flags);
DECLARE_NEXT(__recvmsg64)

/* Only libc's own can convert the time stamps of old kernels, which netlink does not have. */
ssize_t __recvmsg64(int fd, struct msghdr *message, int flags)
{
	return netlink_identify(fd) ? recvmsg(fd, message, flags)
				    : NEXT(__recvmsg64)(fd, message, flags);
}

WRAPPER(ssize_t __sendmsg64(int fd, const struct msghdr *message, int flags))
{
	return sendmsg(fd, message, flags);
}

API int __setsockopt64(int fd, int level, int name, const void *value, socklen_t size);
DECLARE_NEXT(__setsockopt64)

int __setsockopt64(int fd, int level, int name, const void *value, socklen_t size)
{
	return netlink_identify(fd) ? setsockopt(fd, level, name, value, size)
				    : NEXT(__setsockopt64)(fd, level, name, value, size);
}

#endif
