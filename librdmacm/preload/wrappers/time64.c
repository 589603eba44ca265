// SPDX-License-Identifier: BSD-2-Clause
/* The wrappers for 32-bit programs with 64-bit time; see common/time64.h. */
#include "preload/base/caller.h"
#include "preload/base/object.h"
#include "preload/base/real.h"
#include "preload/wrappers/wrappers.h"

#if HAS_TIME64_CALLS

WRAPPER(int __ppoll64(struct pollfd *fds, nfds_t count, const struct timespec64 *timeout,
		      const sigset_t *mask))
{
	return CALLED_BY_LIBRARY() ? REAL(ppoll)(fds, count, NARROWED(timeout), mask)
				   : ppoll_for_program(fds, count, NARROWED(timeout), mask);
}

WRAPPER(int __ppoll64_chk(struct pollfd *fds, nfds_t count, const struct timespec64 *timeout,
			  const sigset_t *mask, size_t room))
{
	if (room / sizeof(*fds) < count)
		__chk_fail();
	return CALLED_BY_LIBRARY() ? REAL(ppoll)(fds, count, NARROWED(timeout), mask)
				   : ppoll_for_program(fds, count, NARROWED(timeout), mask);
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

WRAPPER(int __epoll_pwait2_time64(int fd, struct epoll_event *events, int room,
				  const struct timespec64 *timeout, const sigset_t *mask))
{
	return epoll_pwait2(fd, events, room, NARROWED(timeout), mask);
}

/* These two also convert the time stamps of old kernels, which only libc's own can do. */
ssize_t __recvmsg64(int fd, struct msghdr *message, int flags)
{
	return object_exists(fd) ? recvmsg(fd, message, flags)
				 : REAL(__recvmsg64)(fd, message, flags);
}

int __recvmmsg64(int fd, struct mmsghdr *messages, unsigned int count, int flags,
		 struct timespec64 *timeout)
{
	struct timespec *left = NARROWED(timeout);
	int64_t excess;
	int result;

	if (!object_exists(fd))
		return REAL(__recvmmsg64)(fd, messages, count, flags, timeout);
	excess = left ? timeout->tv_sec - left->tv_sec : 0;
	result = recvmmsg(fd, messages, count, flags, left);
	if (left && result > 0)
		*timeout = (struct timespec64){ left->tv_sec + excess, left->tv_nsec };
	return result;
}

/* In libc the rest are aliases of the ordinary functions. */
WRAPPER(ssize_t __sendmsg64(int fd, const struct msghdr *message, int flags))
{
	return sendmsg(fd, message, flags);
}

WRAPPER(int __sendmmsg64(int fd, struct mmsghdr *messages, unsigned int count, int flags))
{
	return sendmmsg(fd, messages, count, flags);
}

WRAPPER(int __getsockopt64(int fd, int level, int name, void *value, socklen_t *size))
{
	return getsockopt(fd, level, name, value, size);
}

WRAPPER(int __setsockopt64(int fd, int level, int name, const void *value, socklen_t size))
{
	return setsockopt(fd, level, name, value, size);
}

/* Reads the `count` words that follow `last`, whether or not the caller passed them. */
#define TAKE_WORDS(last, count)                              \
	unsigned long words[count];                          \
	va_list arguments;                                   \
	va_start(arguments, last);                           \
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)       \
		words[i] = va_arg(arguments, unsigned long); \
	va_end(arguments);

WRAPPER(int __fcntl_time64(int fd, int command, ...))
{
	TAKE_WORDS(command, 1)
	return fcntl64(fd, command, words[0]);
}

WRAPPER(int __ioctl_time64(int fd, unsigned long request, ...))
{
	TAKE_WORDS(request, 1)
	return ioctl(fd, request, words[0]);
}

WRAPPER(int __prctl_time64(int option, ...))
{
	TAKE_WORDS(option, 4)
	return prctl(option, words[0], words[1], words[2], words[3]);
}

#endif
