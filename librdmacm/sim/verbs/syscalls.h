/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Raw system calls, which bypass every wrapper. They run under the verbs lock, and a wrapper such
 * as librspreload's may want a lock whose holder waits for ours. None is a cancellation point.
 */
#ifndef SIM_VERBS_SYSCALLS_H
#define SIM_VERBS_SYSCALLS_H

#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Neither of these two blocks. `to` may be NULL. */
static inline long raw_send(int fd, const void *data, size_t size, const void *to,
			    socklen_t to_size)
{
	const int error = errno;
	const long sent = syscall(SYS_sendto, (long)fd, data, size,
				  (long)(MSG_DONTWAIT | MSG_NOSIGNAL), to, (long)to_size);
	const long ret = sent < 0 ? -errno : sent;

	errno = error;
	return ret;
}

static inline long raw_receive(int fd, void *data, size_t size)
{
	const int error = errno;
	const long got =
		syscall(SYS_recvfrom, (long)fd, data, size, (long)MSG_DONTWAIT, NULL, NULL);
	const long ret = got < 0 ? -errno : got;

	errno = error;
	return ret;
}

/* Makes a socket's peer readable. If the buffer is full, the peer is readable already. */
static inline void raw_wake(int fd)
{
	raw_send(fd, "", 1, NULL, 0);
}

/* An error counts as readable, so that the caller's next call meets it. */
static inline bool raw_is_readable(int fd)
{
	struct pollfd request = { fd, POLLIN, 0 };
	int64_t no_time[2] = { 0, 0 };

	return syscall(SYS_ppoll, &request, 1L, no_time, NULL, 0L);
}

static inline void raw_close(int fd)
{
	const int error = errno;

	if (fd >= 0)
		syscall(SYS_close, (long)fd);
	errno = error;
}

#endif
