/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A ring of packets from one process to another. The peer can overwrite the shared memory at any
 * time, so each end keeps its own position, and copies a header before it checks it.
 */
#ifndef SIM_VERBS_RING_H
#define SIM_VERBS_RING_H

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

#include "sim/verbs/packet.h"

enum {
	CACHE_LINE = 64,
	RING_SIZE = 1 << 18,
};

struct ring_memory {
	alignas(CACHE_LINE) atomic_uint written;
	alignas(CACHE_LINE) atomic_uint consumed;
	alignas(CACHE_LINE) atomic_uint wants_room;
	/* A packet that starts near the end continues into the extra space, instead of wrapping. */
	alignas(CACHE_LINE) char bytes[RING_SIZE + sizeof(struct packet) + MAX_PAYLOAD];
};

struct ring {
	struct ring_memory *memory;
	uint32_t position;
	uint32_t other; /* the other end's position, as last read */
};

static inline uint32_t ring_footprint(uint32_t payload_size)
{
	return roundup((uint32_t)sizeof(struct packet) + payload_size, (uint32_t)CACHE_LINE);
}

static inline char *ring_place(const struct ring *ring)
{
	return ring->memory->bytes + ring->position % RING_SIZE;
}

/* Returns space for a payload, or NULL after asking the reader for a wake-up. */
void *ring_reserve(struct ring *ring, uint32_t size);

/* Publishes the packet whose payload has been reserved and written. */
static inline void ring_write(struct ring *ring, const struct packet *packet)
{
	memcpy(ring_place(ring), packet, sizeof(*packet));
	ring->position += ring_footprint(packet->size);
	atomic_store_explicit(&ring->memory->written, ring->position, memory_order_release);
}

/* The reader's position, for the writer. */
uint32_t ring_consumed(const struct ring *ring);

/* Makes what has been written so far visible to ring_peek(). */
static inline void ring_refresh(struct ring *ring)
{
	ring->other = atomic_load(&ring->memory->written);
}

/* -EAGAIN if the ring is empty, and -EPROTO if its contents are malformed. */
static inline int ring_peek(const struct ring *ring, struct packet *packet, const void **payload)
{
	const uint32_t available = ring->other - ring->position;

	if (!available)
		return -EAGAIN;
	memcpy(packet, ring_place(ring), sizeof(*packet));
	/* Keeps the compiler from reading a field again from the shared memory. */
	atomic_signal_fence(memory_order_seq_cst);
	if (available > RING_SIZE || packet->size > MAX_PAYLOAD ||
	    ring_footprint(packet->size) > available)
		return -EPROTO;
	*payload = ring_place(ring) + sizeof(*packet);
	return 0;
}

static inline void ring_consume(struct ring *ring, const struct packet *packet)
{
	ring->position += ring_footprint(packet->size);
	atomic_store_explicit(&ring->memory->consumed, ring->position, memory_order_release);
}

/* Call after consuming. True once for each wake-up that the writer has asked for. */
bool ring_writer_waits(struct ring *ring);

/* A shared-memory channel's memfd, which holds a struct shm_layout. */
#define SHM_MEMFD_NAME "rdma-sim-channel"

/* Memory that could shrink would let a peer raise SIGBUS here. */
#define SHM_SEALS (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

/* How a peer must wake this process after it writes to their channel. */
enum wake_mode {
	WAKE_THREAD,
	WAKE_WAITER,  /* use the doorbell: a thread sleeps in ibv_get_cq_event() */
	WAKE_POLLING, /* no wake-up, unless the program seems to have stopped polling */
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
