/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/ring.h"

#include <sys/param.h>

static uint32_t footprint(uint32_t payload_size)
{
	return roundup((uint32_t)sizeof(struct packet) + payload_size, (uint32_t)CACHE_LINE);
}

static char *place(const struct ring *ring)
{
	return ring->memory->bytes + ring->position % RING_SIZE;
}

uint32_t ring_consumed(const struct ring *ring)
{
	return atomic_load(&ring->memory->consumed);
}

static bool has_room(struct ring *ring, uint32_t size)
{
	const uint32_t most_used = RING_SIZE - footprint(size);

	if (ring->position - ring->other > most_used)
		ring->other = ring_consumed(ring);
	return ring->position - ring->other <= most_used;
}

void *ring_reserve(struct ring *ring, uint32_t size)
{
	if (!has_room(ring, size)) {
		atomic_store(&ring->memory->wants_room, 1);
		if (!has_room(ring, size))
			return NULL;
	}
	return place(ring) + sizeof(struct packet);
}

void ring_write(struct ring *ring, const struct packet *packet)
{
	memcpy(place(ring), packet, sizeof(*packet));
	ring->position += footprint(packet->size);
	atomic_store_explicit(&ring->memory->written, ring->position, memory_order_release);
}

void ring_refresh(struct ring *ring)
{
	ring->other = atomic_load(&ring->memory->written);
}

int ring_peek(const struct ring *ring, struct packet *packet, const void **payload)
{
	const uint32_t available = ring->other - ring->position;

	if (!available)
		return -EAGAIN;
	memcpy(packet, place(ring), sizeof(*packet));
	/* Keeps the compiler from reading a field again from the shared memory. */
	atomic_signal_fence(memory_order_seq_cst);
	if (available > RING_SIZE || packet->size > MAX_PAYLOAD ||
	    footprint(packet->size) > available)
		return -EPROTO;
	*payload = place(ring) + sizeof(*packet);
	return 0;
}

void ring_consume(struct ring *ring, const struct packet *packet)
{
	ring->position += footprint(packet->size);
	atomic_store_explicit(&ring->memory->consumed, ring->position, memory_order_release);
}

bool ring_writer_waits(struct ring *ring)
{
	atomic_thread_fence(memory_order_seq_cst);
	return atomic_load(&ring->memory->wants_room) &&
	       atomic_exchange(&ring->memory->wants_room, 0);
}
