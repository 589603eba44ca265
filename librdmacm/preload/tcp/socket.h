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

struct tcp_socket {
	struct object object;
	struct shared_slot shared;
	atomic_uint generation; /* of the process to which the rest belongs */

	/* Set by the calls that make the connection. */
	int family;
	_Atomic enum tcp_role role;
	atomic_bool is_connecting; /* and may yet be refused */
	atomic_bool is_bound;
	atomic_bool seems_nonblocking; /* a wrong value costs only speed */
	atomic_bool has_tcp_only_option;
	atomic_bool has_own_reuse_port; /* the program has set SO_REUSEPORT, or cleared it */
	union sockaddr_any destination;
	uint32_t rdma_options[RDMA_IOMAPSIZE + 1]; /* SOL_RDMA, should it become a direct socket */
	unsigned int rdma_options_set;		   /* a bit for each */

	/* How busy it is: its traffic since `counted_since`, as bytes and as weight. */
	_Atomic uint64_t weight;
	_Atomic uint64_t bytes_before;
	_Atomic int64_t counted_since;
	_Atomic int64_t next_attempt;
	atomic_bool
		is_used_through_libc; /* to send or receive; a threshold of 0 does not show that */
	unsigned int ignored_moves;   /* that ended because the program missed their data */
	atomic_uint failures;	      /* attempts in a row that did not last */

	/* The rest changes only under the lock. */
	struct lock lock;
	struct move *_Atomic move;
	atomic_uint diverted; /* the directions in which calls must not reach the kernel */
	uint32_t ready;	      /* the poll() events of those directions */
	atomic_uint changes;  /* a futex for threads that wait in a send or a receive */
	bool has_waiters;
	bool has_sender; /* a thread that has put only a part of its send into the ring */
	pthread_t sender;
	uint64_t wakeups; /* of threads that wait in poll() */

	struct list registrations; /* those that this process has made */
	bool wants_keys;
};

/* Gives a child of fork() its own view of an inherited socket, at its first use. */
void tcp_socket_adopt(struct tcp_socket *sock);

/* With one reference. NULL if there is no memory. */
struct tcp_socket *tcp_socket_create(const struct object_type *type, int family,
				     enum tcp_role role);
void tcp_socket_free(struct object *object);

/* The number of sockets with `is_connecting`. */
extern atomic_uint tcp_sockets_connecting;

/* False if it had that value already. */
bool tcp_socket_set_connecting(struct tcp_socket *sock, bool is_connecting);

/* Starts to count the traffic anew. */
void tcp_socket_restart_count(struct tcp_socket *sock);

/* The events for which the kernel's answer counts. */
static inline uint32_t tcp_kernel_events(unsigned int diverted)
{
	const uint32_t input =
		INPUT_EVENTS | EPOLLRDBAND | EPOLLPRI | EPOLLRDHUP | EPOLLHUP | EPOLLERR;
	const uint32_t output = OUTPUT_EVENTS | EPOLLWRBAND;

	return ~((diverted & INPUT ? input : 0) | (diverted & OUTPUT ? output : 0));
}

/* The last two need the lock. */

void tcp_socket_wake(struct tcp_socket *sock);

/* Gives the lock up until the next wake-up. Returns 0 or -EINTR, and is a cancellation point. */
int tcp_socket_sleep(struct tcp_socket *sock, int64_t deadline);

#endif
