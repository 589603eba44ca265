/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tracks the TCP sockets that may move, and returns a moved connection to TCP for a call that RDMA
 * cannot support. Each return takes a bounded time, after which the connection is reset.
 */
#ifndef PRELOAD_TCP_TRACKING_H
#define PRELOAD_TCP_TRACKING_H

#include "preload/tcp/socket.h"

extern __attribute__((visibility("hidden"))) const struct object_type tcp_socket_type;

/* Creates a new descriptor's object and returns a reference, or NULL if the socket cannot move. */
struct tcp_socket *tcp_track(int fd, int family, enum tcp_role role);

/* Returns a new reference, or NULL if the descriptor is not a tracked TCP socket. */
struct tcp_socket *tcp_socket_get(int fd);

/*
 * This check takes no reference, so it is only a hint, but cheap enough for a scan of all
 * descriptors.
 */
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

/* Tells the trace and rdma_stat why the socket is on TCP. `ret` is a negative errno, or 0. */
void tcp_explain(struct tcp_socket *sock, int fd, const char *reason, int ret);

/* Returns the connection to TCP, and keeps every process from moving it again. */
void tcp_socket_keep_on_tcp(struct tcp_socket *sock, int fd, const char *reason);

/* As tcp_socket_keep_on_tcp(). Does nothing if the descriptor is not a TCP socket. */
void tcp_keep_on_tcp(int fd, const char *reason);

/* Keeps every socket without FD_CLOEXEC on TCP, since a new program would inherit it. */
void tcp_keep_inheritable_on_tcp(void);

/* Keeps every socket of this process on TCP, including future ones. */
void tcp_stop_tracking(const char *reason);

/* As shutdown(). Returns 0 if the shutdown is deferred until the move ends, or else BY_KERNEL. */
int tcp_shut_down(struct tcp_socket *sock, int fd, int how);

#endif
