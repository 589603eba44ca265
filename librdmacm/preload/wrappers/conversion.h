/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a TCP socket into a direct one: when TCP refuses it, or when it is to listen by RDMA. */
#ifndef PRELOAD_WRAPPERS_CONVERSION_H
#define PRELOAD_WRAPPERS_CONVERSION_H

#include "preload/direct/socket.h"
#include "preload/tcp/socket.h"

/* A direct socket with the same options, which has no descriptor yet. NULL if memory is short. */
struct direct_socket *direct_copy_of(struct tcp_socket *tcp, int fd);

/* After a blocking connect(). True if RDMA has connected instead. */
bool convert_refused(struct tcp_socket *tcp, int fd);

/*
 * Looks at the outcome of a non-blocking connect(), if the descriptor has one under way. True if it
 * was refused and has become a direct socket that is trying RDMA.
 */
bool convert_if_refused(int fd);

/* The same for the socket that an epoll event with EPOLLERR may stand for. */
bool convert_if_refusal(int epoll_fd, const struct epoll_event *event);

/* Returns 0 or a negative errno. */
int convert_to_listen(struct tcp_socket *tcp, int fd);

#endif
