/* SPDX-License-Identifier: BSD-2-Clause */
/* The state of a socket or an epoll set that is shared by all processes that inherit it. */
#ifndef PRELOAD_BASE_SHARED_H
#define PRELOAD_BASE_SHARED_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	FIRST_BYTES = 128
};

/* One direction of a TCP stream, as the wrappers have passed it through the kernel. */
struct stream_count {
	_Atomic uint64_t bytes;
	uint8_t first[FIRST_BYTES];
};

struct shared_state {
	/* The loop id of the process that has a move or epoll keys here, or 0. Also a futex. */
	atomic_uint owner;
	atomic_bool return_wanted; /* set by a process that needs the owner to return to TCP */
	atomic_bool stays_on_tcp;

	/* Only sockets use the remaining fields. The first three count threads in system calls. */
	atomic_uint readers;
	atomic_uint writers;
	atomic_uint sleepers; /* threads that wait for input without reading it */
	atomic_uint registrations;
	atomic_int error; /* an errno taken from the kernel and not yet reported */
	struct stream_count sent;
	struct stream_count received;

	/* For rdma_stat; only the owner writes them. The bytes are those of moves that have ended.
	 */
	atomic_uint moves_ended;
	uint32_t tokens_sent;
	uint32_t tokens_received;
	uint64_t sent_by_rdma;
	uint64_t received_by_rdma;
};

/* Part of a pooled object. The slot keeps its state for the object's next use, unless forked. */
struct shared_slot {
	struct shared_state *state;
	struct shared_mapping *mapping;
	unsigned int forks; /* how many forks had finished at the last shared_renew() */
};

/* Gives the slot a zeroed state that no other process sees yet. False if there is no memory. */
bool shared_renew(struct shared_slot *slot);

/* True if a fork() since shared_renew() may have given the state to another process. */
bool shared_was_forked(const struct shared_slot *slot);

#endif
