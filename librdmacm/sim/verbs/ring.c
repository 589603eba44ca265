/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/ring.h"

uint32_t ring_consumed(const struct ring *ring)
{
	return atomic_load(&ring->memory->consumed);
}

static bool has_room(struct ring *ring, uint32_t size)
{
	const uint32_t most_used = RING_SIZE - ring_footprint(size);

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
	return ring_place(ring) + sizeof(struct packet);
}

bool ring_writer_waits(struct ring *ring)
{
	atomic_thread_fence(memory_order_seq_cst);
	return atomic_load(&ring->memory->wants_room) &&
	       atomic_exchange(&ring->memory->wants_room, 0);
}
