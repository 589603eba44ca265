/* SPDX-License-Identifier: BSD-2-Clause */
/* The state of a socket or an epoll set that all processes which got it by fork() see. */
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
	/* The loop id of the process that is using RDMA for it, or 0. Also a futex. */
	atomic_uint owner;
	atomic_bool return_wanted; /* by a process that is not the owner */
	atomic_bool stays_on_tcp;

	/* The rest is for sockets. These count the threads that are in the kernel's calls. */
	atomic_uint readers;
	atomic_uint writers;
	atomic_uint sleepers; /* which wait for input and take none */
	atomic_uint registrations;
	atomic_int error; /* taken from the kernel, and still owed to the program */
	struct stream_count sent;
	struct stream_count received;
};

/* Lives in a pool's object, and keeps its state for the object's next use if it can. */
struct shared_slot {
	struct shared_state *state;
	struct shared_mapping *mapping;
	unsigned int forks; /* that had finished when it was renewed */
};

/* Gives the slot a zeroed state that no other process sees yet. False if there is no memory. */
bool shared_renew(struct shared_slot *slot);

/* Whether another process may hold the state too. */
bool shared_was_forked(const struct shared_slot *slot);

#endif
