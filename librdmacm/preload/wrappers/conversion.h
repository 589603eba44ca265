/* SPDX-License-Identifier: BSD-2-Clause */
/* Converts a TCP socket to a direct one, when its connect is refused or it is to listen by RDMA. */
#ifndef PRELOAD_WRAPPERS_CONVERSION_H
#define PRELOAD_WRAPPERS_CONVERSION_H

#include "preload/direct/socket.h"
#include "preload/tcp/socket.h"

/* Returns a direct socket with the same options and no descriptor yet, or NULL on failure. */
struct direct_socket *direct_copy_of(struct tcp_socket *tcp, int fd);

/* Tries RDMA after TCP has refused a blocking connect(). Returns true if RDMA has connected. */
bool convert_refused(struct tcp_socket *tcp, int fd);

/*
 * Checks the outcome of the descriptor's non-blocking connect(), if one is under way. Returns true
 * if TCP was refused, and the socket has become a direct one that is trying RDMA.
 */
bool convert_if_refused(int fd);

/* As convert_if_refused(), for the socket to which an epoll event with EPOLLERR belongs. */
bool convert_if_refusal(int epoll_fd, const struct epoll_event *event);

/* Returns 0 or a negative errno. */
int convert_to_listen(struct tcp_socket *tcp, int fd);

#endif
