/* SPDX-License-Identifier: BSD-2-Clause */
/* Connecting a direct socket. */
#ifndef PRELOAD_DIRECT_CLIENT_H
#define PRELOAD_DIRECT_CLIENT_H

#include "preload/direct/socket.h"

/* As connect(). Returns 0, a negative errno or BY_KERNEL. */
int client_connect(struct direct_socket *sock, int fd, const struct sockaddr *addr, socklen_t size);

/* Whether RDMA is worth trying after TCP has refused this destination. */
bool client_may_try(const union sockaddr_any *destination);

/*
 * Starts to connect to sock->destination, and enters DIRECT_TRYING unless that fails. The caller
 * holds the socket's lock.
 */
int client_try(struct direct_socket *sock, int fd);

/* Acts on the outcome of DIRECT_TRYING, if there is one yet. The caller holds the socket's lock. */
void client_settle(struct direct_socket *sock, int fd);

/* Returns 0 once the socket has left DIRECT_TRYING; otherwise -EAGAIN or -EINTR. */
int client_await_outcome(struct direct_socket *sock, int fd, bool may_wait);

/* Keeps a datagram socket that addresses a name server on UDP. Returns true for such a socket. */
bool client_keep_dns_on_kernel(struct direct_socket *sock, int fd, const struct sockaddr *addr,
			       socklen_t size);

#endif
