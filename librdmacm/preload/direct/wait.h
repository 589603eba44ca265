/* SPDX-License-Identifier: BSD-2-Clause */
/* poll() and epoll, for direct sockets. */
#ifndef PRELOAD_DIRECT_WAIT_H
#define PRELOAD_DIRECT_WAIT_H

#include <signal.h>

#include "preload/direct/socket.h"

/* Whether the descriptor is a direct socket that the kernel's poll() cannot wait for. */
bool direct_needs_rpoll(int fd);

/* As ppoll(), for any descriptors. Returns a count or a negative errno. */
int direct_poll(struct pollfd *fds, nfds_t count, int64_t deadline, const sigset_t *mask);

/* As epoll_ctl(). Returns 0, a negative errno or BY_KERNEL. */
int direct_epoll_control(struct direct_socket *sock, int epoll_fd, int operation, int fd,
			 const struct epoll_event *event);

/* Stores a shadow set's events, with the program's data. Returns a count or a negative errno. */
int direct_read_shadow(int shadow, struct epoll_event *events, int room);

#endif
