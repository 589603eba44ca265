/* SPDX-License-Identifier: BSD-2-Clause */
/* A FIFO of bytes in ordinary, unlocked memory. An empty one is all zeros, and holds no memory. */
#ifndef RSOCKET_CORE_BYTE_QUEUE_H
#define RSOCKET_CORE_BYTE_QUEUE_H

#include <stdint.h>

#include "common/cursor.h"
#include "common/list.h"

struct byte_queue {
	struct list chunks;
	uint32_t size;
};

/* Takes the cursor's next `size` bytes. Returns how many it took: fewer if memory is short. */
uint32_t byte_queue_append(struct byte_queue *queue, struct cursor *cursor, uint32_t size);

/* Appends all the bytes, or returns false if that would take another chunk. */
bool byte_queue_append_in_place(struct byte_queue *queue, const void *bytes, uint32_t size);

/* The first bytes that lie together. The queue must not be empty. */
struct iovec byte_queue_front(const struct byte_queue *queue);

/* For these two, `size` must not exceed the queue's. */
void byte_queue_copy(const struct byte_queue *queue, struct cursor *cursor, uint32_t size);
void byte_queue_drop(struct byte_queue *queue, uint32_t size);

static inline void byte_queue_clear(struct byte_queue *queue)
{
	byte_queue_drop(queue, queue->size);
}

#endif
