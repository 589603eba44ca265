/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A program's call on a TCP socket. While the kernel carries the connection, a call takes no lock.
 * It only increments a counter in the shared state, so that a move knows when no system call is
 * under way.
 */
#ifndef PRELOAD_TCP_CALL_H
#define PRELOAD_TCP_CALL_H

#include "common/cleanup.h"
#include "preload/tcp/socket.h"

enum {
	/*
	 * A socket's weight measures its traffic. Each call adds its bytes, but at least this many,
	 * since TCP spends about as much on the call itself.
	 */
	LEAST_WEIGHT = 8 * 1024
};

struct tcp_call {
	struct tcp_socket *sock;
	int fd;
	atomic_uint *count; /* the shared counter that this call has incremented, or NULL */
	bool is_sender;	    /* this call has set the socket's `has_sender` */
	struct cleanup cleanup;
};

/* Returns false if the descriptor is not a TCP socket, or is permanently left to the kernel. */
bool tcp_call_begin(struct tcp_call *call, int fd);
/* As tcp_call_begin(), but for any TCP socket. Consumes the caller's reference. */
void tcp_call_begin_with(struct tcp_call *call, struct tcp_socket *sock, int fd);
void tcp_call_end(struct tcp_call *call);

/*
 * Increments `count`, one of the socket's shared counters, or returns false if the direction is
 * diverted. If another process has the connection on RDMA, this first waits for its return to TCP.
 */
bool tcp_enter_kernel(struct tcp_socket *sock, int fd, enum direction direction,
		      atomic_uint *count);
void tcp_leave_kernel(struct tcp_socket *sock, atomic_uint *count);

/* As the two functions above, but the counter is also decremented if the thread is cancelled. */
bool tcp_call_enter_kernel(struct tcp_call *call, enum direction direction, atomic_uint *count);
void tcp_call_leave_kernel(struct tcp_call *call);

/* Call at the start of a send or a receive. */
void tcp_note_use(struct tcp_socket *sock);

/* Adds a send or a receive to the socket's weight, and starts a move once that makes it busy. */
void tcp_note_traffic(struct tcp_socket *sock, int fd, size_t bytes);

/* Call once the socket is connected. Starts a move if the threshold is 0. */
void tcp_note_connected(struct tcp_socket *sock, int fd);

#endif
