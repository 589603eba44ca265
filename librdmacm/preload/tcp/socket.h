/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A program's TCP socket. The kernel makes and ends the connection, and carries its data too,
 * except in a direction that a move has diverted. See move.h.
 */
#ifndef PRELOAD_TCP_SOCKET_H
#define PRELOAD_TCP_SOCKET_H

#include <rdma/rsocket.h>

#include "common/sockaddr.h"
#include "preload/base/epoll_set.h"

enum direction {
	INPUT = 1 << 0,
	OUTPUT = 1 << 1,
};

#define INPUT_EVENTS  (EPOLLIN | EPOLLRDNORM)
#define OUTPUT_EVENTS (EPOLLOUT | EPOLLWRNORM)

enum tcp_role {
	ROLE_NONE,
	ROLE_LISTENER,
	ROLE_CLIENT,
	ROLE_SERVER,
};

/* See client_port.h. */
struct client_port {
	atomic_bool is_reserved;
	atomic_bool has_own_ttl;
	atomic_bool had_reuse_addr; /* the program has set SO_REUSEADDR at some time */
	atomic_bool has_reuse_addr; /* the program's value, while the port is reserved */
	int ttl_level;
	int ttl_name;
	int default_ttl;
};

struct tcp_socket {
	struct object object;
	struct shared_slot shared;
	atomic_uint generation; /* fork generation of the process that owns the fields below */

	/* fast.h may take the lock of a socket that has been freed, so creation leaves it alone. */
	struct lock lock;

	/* The calls that make the connection set these fields. */
	int family;
	_Atomic enum tcp_role role;
	atomic_bool is_connecting; /* a connect() is under way, and may yet be refused */
	atomic_bool is_bound;
	atomic_bool seems_nonblocking; /* a wrong value costs only speed */
	atomic_bool has_tcp_only_option;
	atomic_bool has_own_reuse_port; /* the program has set SO_REUSEPORT, or cleared it */
	struct client_port port;
	union sockaddr_any destination;
	/* SOL_RDMA values, in case it becomes a direct socket. */
	uint32_t rdma_options[RDMA_IOMAPSIZE + 1];
	unsigned int rdma_options_set; /* a bit for each value that is set */

	/* The traffic since `counted_since` decides whether the connection is busy. */
	_Atomic uint64_t weight;
	_Atomic uint64_t bytes_before;
	_Atomic int64_t counted_since;
	_Atomic int64_t next_attempt;
	atomic_bool is_read_through_libc; /* a wrapper has seen a receive */
	atomic_bool is_used_through_libc; /* a wrapper has seen a send or a receive */
	atomic_bool needs_receive;	  /* no further move starts before such a receive */
	unsigned int ignored_moves; /* moves that ended because the program missed their data */
	atomic_uint failures;	    /* consecutive moves that failed */

	/* The remaining fields change only under the lock. */
	struct move *_Atomic move;
	atomic_uint diverted;	      /* the directions in which calls must not reach the kernel */
	_Atomic uint64_t input_limit; /* where the peer has paused its TCP stream, or 0 */
	uint32_t ready;		      /* the poll() events of those directions */
	atomic_uint changes;	      /* a futex for threads that wait in a send or a receive */
	bool has_waiters;
	bool has_sender; /* `sender` has put only a part of its send into the ring */
	pthread_t sender;
	uint64_t wakeups; /* a bit for the wake-up fd of each thread that waits in poll() */

	struct list registrations; /* only those that this process has made */
	bool wants_keys;

	struct stat_record *_Atomic record; /* or NULL; see report.h */
	atomic_uint moves_reported;	    /* how many ended moves the record covers */
};

/* Gives a child of fork() its own view of an inherited socket, at its first use. */
void tcp_socket_adopt(struct tcp_socket *sock);

/* Returns a socket with one reference, or NULL if there is no memory. */
struct tcp_socket *tcp_socket_create(const struct object_type *type, int family,
				     enum tcp_role role);
void tcp_socket_free(struct object *object);

/* The number of sockets with `is_connecting`. */
extern atomic_uint tcp_sockets_connecting;

/* Returns false if the flag already had that value. */
bool tcp_socket_set_connecting(struct tcp_socket *sock, bool is_connecting);

/* What the kernel has counted as sent, if no send has bypassed libc. A client's SYN counts. */
static inline uint64_t tcp_socket_sent_sequence(const struct tcp_socket *sock)
{
	return sock->shared.state->sent.bytes + (sock->role == ROLE_CLIENT);
}

/* Starts to count the traffic anew. */
void tcp_socket_restart_count(struct tcp_socket *sock);

/* Returns the mask of events that the kernel still reports correctly, given `diverted`. */
static inline uint32_t tcp_kernel_events(unsigned int diverted)
{
	const uint32_t input =
		INPUT_EVENTS | EPOLLRDBAND | EPOLLPRI | EPOLLRDHUP | EPOLLHUP | EPOLLERR;
	const uint32_t output = OUTPUT_EVENTS | EPOLLWRBAND;

	return ~((diverted & INPUT ? input : 0) | (diverted & OUTPUT ? output : 0));
}

/* This function and the next need the socket's lock. */

void tcp_socket_wake(struct tcp_socket *sock);

/*
 * Releases the lock and sleeps until a wake-up or `deadline`. Returns 0 or -EINTR. This is a
 * cancellation point.
 */
int tcp_socket_sleep(struct tcp_socket *sock, int64_t deadline);

#endif
