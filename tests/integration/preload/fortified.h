/* SPDX-License-Identifier: BSD-2-Clause */
/* What a program built with _FORTIFY_SOURCE calls. libc declares them only for such a build. */
#ifndef PRELOAD_FORTIFIED_H
#define PRELOAD_FORTIFIED_H

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

ssize_t __read_chk(int fd, void *buffer, size_t size, size_t room);
ssize_t __recv_chk(int fd, void *buffer, size_t size, size_t room, int flags);
ssize_t __recvfrom_chk(int fd, void *buffer, size_t size, size_t room, int flags,
		       __SOCKADDR_ARG addr, socklen_t *addr_size);
int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t room);
int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		const sigset_t *mask, size_t room);

#endif
