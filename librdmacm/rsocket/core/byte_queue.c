// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/core/byte_queue.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
	/* With its header, a chunk fits an allocator's size class of 32 KiB. */
	CHUNK_SIZE = 32 * 1024 - 64
};

struct chunk {
	struct list_node node;
	uint32_t start;
	uint32_t end;
	uint8_t bytes[CHUNK_SIZE];
};

static struct chunk *chunk_with_room(struct byte_queue *queue)
{
	struct chunk *chunk = list_entry(queue->chunks.last, struct chunk, node);

	if (chunk && chunk->end < CHUNK_SIZE)
		return chunk;
	chunk = malloc(sizeof(*chunk));
	if (!chunk)
		return NULL;
	chunk->start = chunk->end = 0;
	list_append(&queue->chunks, &chunk->node);
	return chunk;
}

bool byte_queue_append_in_place(struct byte_queue *queue, const void *bytes, uint32_t size)
{
	struct chunk *chunk = list_entry(queue->chunks.last, struct chunk, node);

	if (!chunk || size > CHUNK_SIZE - chunk->end)
		return false;
	memcpy(chunk->bytes + chunk->end, bytes, size);
	chunk->end += size;
	queue->size += size;
	return true;
}

uint32_t byte_queue_append(struct byte_queue *queue, struct cursor *cursor, uint32_t size)
{
	struct chunk *chunk;
	uint32_t done = 0;

	while (done < size && (chunk = chunk_with_room(queue))) {
		const uint32_t piece = MIN(size - done, CHUNK_SIZE - chunk->end);

		cursor_gather(cursor, chunk->bytes + chunk->end, piece);
		chunk->end += piece;
		done += piece;
	}
	queue->size += done;
	return done;
}

struct iovec byte_queue_front(const struct byte_queue *queue)
{
	struct chunk *chunk = container_of(queue->chunks.first, struct chunk, node);

	return (struct iovec){ chunk->bytes + chunk->start, chunk->end - chunk->start };
}

void byte_queue_copy(const struct byte_queue *queue, struct cursor *cursor, uint32_t size)
{
	for (struct list_node *node = queue->chunks.first; size; node = node->next) {
		const struct chunk *chunk = container_of(node, struct chunk, node);
		const uint32_t piece = MIN(size, chunk->end - chunk->start);

		cursor_scatter(cursor, chunk->bytes + chunk->start, piece);
		size -= piece;
	}
}

void byte_queue_drop(struct byte_queue *queue, uint32_t size)
{
	queue->size -= size;
	while (size) {
		struct chunk *chunk = container_of(queue->chunks.first, struct chunk, node);
		const uint32_t piece = MIN(size, chunk->end - chunk->start);

		chunk->start += piece;
		size -= piece;
		if (chunk->start == chunk->end)
			free(list_entry(list_pop(&queue->chunks), struct chunk, node));
	}
}
