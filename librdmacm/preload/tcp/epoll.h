/* SPDX-License-Identifier: BSD-2-Clause */
/* The program's epoll calls, for TCP sockets. epoll_keys.h has the design. */
#ifndef PRELOAD_TCP_EPOLL_H
#define PRELOAD_TCP_EPOLL_H

#include "preload/tcp/socket.h"

/* As epoll_ctl(). Returns 0, a negative errno or BY_KERNEL. */
int tcp_epoll_control(struct tcp_socket *sock, int epoll_fd, int operation, int fd,
		      const struct epoll_event *event);

/*
 * Translates an event that carries a key. Returns false if the program must not see the event. A
 * wait that may not block starts no busy polling, since the thread may sleep on an outer set.
 */
bool tcp_epoll_translate(int epoll_fd, struct epoll_event *event, bool may_block);

#endif
