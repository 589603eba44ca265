// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/heap.h"

#include <assert.h>
#include <errno.h>
#include <stdalign.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "common/preload_hooks.h"

/*
 * The heap is measured in units, so that a block's number and a counter fit in one atomic word.
 * Chunk n is a mapping that holds the units from FIRST_CHUNK << n to twice that.
 */
enum {
	UNIT = 16,
	FIRST_CHUNK = 256 * 1024 / UNIT,
	CHUNKS = sizeof(size_t) > 4 ? 17 : 13,
	/* Block sizes have this many steps between powers of two. */
	STEPS = 4,
	CLASSES = 32 * STEPS,
};

#define LARGEST_REQUEST (((size_t)FIRST_CHUNK << (CHUNKS - 2)) * UNIT)

/* The header of each block. An aligned allocation has a second one just before its memory. */
struct header {
	alignas(UNIT) _Atomic uint32_t next_free;
	uint32_t block;
	uint32_t size_class;
};

static_assert(sizeof(struct header) == UNIT && UNIT >= alignof(max_align_t), "malloc's alignment");

static struct header *_Atomic chunks[CHUNKS];
static atomic_uint mapped_chunks; /* a bit for each */
static _Atomic uint32_t first_unused = FIRST_CHUNK;
/* The low half is the first block, or 0. The high half counts removals, against the ABA problem. */
static _Atomic uint64_t free_lists[CLASSES];

THREAD_LOCAL unsigned int heap_scopes;

static unsigned int log2_floor(uint32_t number)
{
	return 31 - (unsigned int)__builtin_clz(number);
}

static uint32_t units_of_class(unsigned int size_class)
{
	return (STEPS + size_class % STEPS) << size_class / STEPS;
}

/* Returns the smallest class that has this many units. */
static unsigned int class_for(uint32_t units)
{
	unsigned int shift;

	if (units <= STEPS)
		return 0;
	shift = log2_floor((units - 1) / STEPS);
	return shift * STEPS + ((units - 1) >> shift) + 1 - STEPS;
}

static uint32_t chunk_units(unsigned int chunk)
{
	return (uint32_t)FIRST_CHUNK << chunk;
}

static struct header *header_at(uint32_t block)
{
	const unsigned int chunk = log2_floor(block / FIRST_CHUNK);

	return chunks[chunk] + (block - chunk_units(chunk));
}

static bool map_chunk(unsigned int chunk)
{
	const size_t size = (size_t)chunk_units(chunk) * UNIT;

	if (!chunks[chunk]) {
		struct header *none = NULL;
		void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		if (mapping == MAP_FAILED)
			return false;
		if (!atomic_compare_exchange_strong(&chunks[chunk], &none, mapping))
			munmap(mapping, size);
	}
	mapped_chunks |= 1U << chunk;
	return true;
}

/* Returns a block that has never been used, or 0. */
static uint32_t carve(uint32_t units)
{
	uint32_t seen = first_unused;
	uint32_t block;

	do {
		unsigned int chunk = log2_floor(seen / FIRST_CHUNK);

		block = seen;
		while (chunk < CHUNKS && units > chunk_units(chunk + 1) - block)
			block = chunk_units(++chunk);
		if (chunk == CHUNKS || !map_chunk(chunk))
			return 0;
	} while (!atomic_compare_exchange_weak(&first_unused, &seen, block + units));
	return block;
}

/* Returns a block that has been freed, or 0. */
static uint32_t reuse(unsigned int size_class)
{
	uint64_t head = free_lists[size_class];

	while ((uint32_t)head) {
		const uint64_t rest =
			((head >> 32) + 1) << 32 | header_at((uint32_t)head)->next_free;

		if (atomic_compare_exchange_weak(&free_lists[size_class], &head, rest))
			break;
	}
	return (uint32_t)head;
}

static void *allocate(size_t alignment, size_t size, bool is_zeroed)
{
	unsigned int size_class;
	struct header *header;
	uint32_t block;

	if (alignment > LARGEST_REQUEST || size > LARGEST_REQUEST - alignment) {
		errno = ENOMEM;
		return NULL;
	}
	size_class = class_for((uint32_t)howmany(alignment + MAX(size, 1), UNIT));
	block = reuse(size_class);
	if (!block) {
		block = carve(units_of_class(size_class));
		is_zeroed = false; /* the kernel has done it */
	}
	if (!block) {
		errno = ENOMEM;
		return NULL;
	}
	header = header_at(block);
	header += (-(uintptr_t)(header + 1) & (alignment - 1)) / UNIT;
	header->block = block;
	header->size_class = size_class;
	return is_zeroed ? memset(header + 1, 0, size) : header + 1;
}

void *heap_alloc(size_t size)
{
	return allocate(UNIT, size, false);
}

void *heap_alloc_array(size_t count, size_t size)
{
	size_t total;

	return allocate(UNIT, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total, true);
}

void *heap_alloc_aligned(size_t alignment, size_t size)
{
	return allocate(MAX(alignment, UNIT), size, false);
}

void heap_free(void *memory)
{
	const struct header *header = memory;
	_Atomic uint64_t *list;
	uint32_t block;
	uint64_t head;

	if (!memory)
		return;
	block = header[-1].block;
	list = &free_lists[header[-1].size_class];
	head = *list;
	do
		header_at(block)->next_free = (uint32_t)head;
	while (!atomic_compare_exchange_weak(list, &head, head >> 32 << 32 | block));
}

bool heap_owns(const void *memory)
{
	for (unsigned int left = mapped_chunks; left; left &= left - 1) {
		const unsigned int chunk = (unsigned int)__builtin_ctz(left);

		if (((uintptr_t)memory - (uintptr_t)chunks[chunk]) / UNIT < chunk_units(chunk))
			return true;
	}
	return false;
}

size_t heap_usable_size(const void *memory)
{
	const struct header *start = memory;

	return (size_t)(header_at(start[-1].block) + units_of_class(start[-1].size_class) - start) *
	       UNIT;
}

/* This restores the count, since a handler may jump out before the scope has been counted. */
static void end_scope(void *outer_scopes)
{
	heap_scopes = (unsigned int)(uintptr_t)outer_scopes;
}

void heap_scope_begin(struct cleanup *scope)
{
	cleanup_push(scope, end_scope, (void *)(uintptr_t)heap_scopes);
	heap_scopes++;
}

void rspreload_adopt_thread(void)
{
	heap_scopes++;
}
