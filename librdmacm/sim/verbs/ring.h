/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Packets from one process to another. The other can write anything anywhere in the shared part at
 * any time, so each end keeps its own position, and a header is copied before it is looked at.
 */
#ifndef SIM_VERBS_RING_H
#define SIM_VERBS_RING_H

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "sim/verbs/packet.h"

enum {
	CACHE_LINE = 64,
	RING_SIZE = 1 << 18,
};

struct ring_memory {
	alignas(CACHE_LINE) atomic_uint written;
	alignas(CACHE_LINE) atomic_uint consumed;
	alignas(CACHE_LINE) atomic_uint wants_room;
	/* A packet that starts near the end runs on, instead of wrapping around. */
	alignas(CACHE_LINE) char bytes[RING_SIZE + sizeof(struct packet) + MAX_PAYLOAD];
};

struct ring {
	struct ring_memory *memory;
	uint32_t position;
	uint32_t other; /* the other end's, when it was last looked at */
};

/* The place for a payload. NULL if there is no room, and the reader is then asked to tell. */
void *ring_reserve(struct ring *ring, uint32_t size);

/* Publishes the packet whose payload has been reserved and written. */
void ring_write(struct ring *ring, const struct packet *packet);

/* The writer's view: how far the reader has come. */
uint32_t ring_consumed(const struct ring *ring);

/* Makes what has been written so far visible to ring_peek(). */
void ring_refresh(struct ring *ring);

/* -EAGAIN if there is no packet, -EPROTO if what is there is none. */
int ring_peek(const struct ring *ring, struct packet *packet, const void **payload);

void ring_consume(struct ring *ring, const struct packet *packet);

/* After consuming. True once for each time that the writer has asked. */
bool ring_writer_waits(struct ring *ring);

/* What the two processes of a link share. */

#define SHM_MEMFD_NAME "rdma-sim-link"

/* Memory that could shrink would let a peer raise SIGBUS here. */
#define SHM_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

/* What it takes to make a process look at a link. */
enum wake_mode {
	WAKE_THREAD,
	WAKE_WAITER,  /* a thread of the program, in ibv_get_cq_event() */
	WAKE_POLLING, /* nothing, unless it has just stopped */
	WAKE_PENDING,
};

struct shm_end {
	alignas(CACHE_LINE) atomic_uint wake_mode;
	atomic_uint has_closed;
	struct ring_memory written;
};

struct shm_layout {
	struct shm_end requester;
	struct shm_end responder;
};

#endif
