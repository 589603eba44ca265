/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Which descriptors are TCP sockets that may move, and getting a moved connection back for a call
 * that RDMA cannot follow. Each return takes a bounded time, after which the connection is reset.
 */
#ifndef PRELOAD_TCP_TRACKING_H
#define PRELOAD_TCP_TRACKING_H

#include "preload/tcp/socket.h"

extern const struct object_type tcp_socket_type;

/* Gives a new descriptor its object, and returns a reference. NULL leaves it to the kernel. */
struct tcp_socket *tcp_track(int fd, int family, enum tcp_role role);

/* A reference, or NULL. */
struct tcp_socket *tcp_socket_get(int fd);

/* A quick look that takes no reference, for a scan of all descriptors. */
static inline bool tcp_may_be_connecting(int fd)
{
	const struct object *object = object_peek(fd);

	return object && object->type == &tcp_socket_type &&
	       ((const struct tcp_socket *)(const void *)object)->is_connecting;
}

static inline bool tcp_socket_is_left_to_kernel(const struct tcp_socket *sock)
{
	const struct shared_state *state = sock->shared.state;

	return state->stays_on_tcp && !state->owner && !sock->move && !state->error;
}

void tcp_return(struct tcp_socket *sock, int fd, const char *reason);
void tcp_return_from_other_process(struct tcp_socket *sock, int fd);

/* The same, and no process moves it again. */
void tcp_socket_keep_on_tcp(struct tcp_socket *sock, int fd, const char *reason);

/* Does nothing to a descriptor that is no TCP socket. */
void tcp_keep_on_tcp(int fd, const char *reason);

/* For the sockets that a program which is started now would inherit. */
void tcp_keep_inheritable_on_tcp(void);

/* Keeps every socket of this process on TCP, also those that it has yet to make. */
void tcp_stop_tracking(const char *reason);

/* As shutdown(). Returns BY_KERNEL unless it had to be put off until the move has ended. */
int tcp_shut_down(struct tcp_socket *sock, int fd, int how);

#endif
