/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A program's call on a TCP socket. While the kernel carries the connection, a call takes no lock.
 * It only counts itself in the shared state, so that a move knows when the kernel's side is quiet.
 */
#ifndef PRELOAD_TCP_CALL_H
#define PRELOAD_TCP_CALL_H

#include "preload/base/cleanup.h"
#include "preload/tcp/socket.h"

struct tcp_call {
	struct tcp_socket *sock;
	int fd;
	atomic_uint *count; /* in which it has counted itself, or NULL */
	bool is_sender;	    /* it has set the socket's `has_sender` */
	struct cleanup cleanup;
};

/* False if the descriptor is no TCP socket, or one that is the kernel's for good. */
bool tcp_call_begin(struct tcp_call *call, int fd);
/* The same for any TCP socket. It takes over the reference. */
void tcp_call_begin_with(struct tcp_call *call, struct tcp_socket *sock, int fd);
void tcp_call_end(struct tcp_call *call);

/*
 * Counts the caller in `count`, one of the socket's shared counts, unless the direction is
 * diverted. If another process has the connection on RDMA, this first waits until that has returned
 * it.
 */
bool tcp_enter_kernel(struct tcp_socket *sock, int fd, enum direction direction,
		      atomic_uint *count);
void tcp_leave_kernel(struct tcp_socket *sock, atomic_uint *count);

/* The same two for a call, which also leaves if its thread is cancelled. */
bool tcp_call_enter_kernel(struct tcp_call *call, enum direction direction, atomic_uint *count);
void tcp_call_leave_kernel(struct tcp_call *call);

/* Call at the start of a send or a receive. */
void tcp_note_use(struct tcp_socket *sock);

/* Adds a send or a receive to the socket's weight, and starts a move once that makes it busy. */
void tcp_note_traffic(struct tcp_socket *sock, int fd, size_t bytes);

/* Starts a move if the threshold is 0. */
void tcp_note_connected(struct tcp_socket *sock, int fd);

#endif
