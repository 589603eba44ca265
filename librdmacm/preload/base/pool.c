// SPDX-License-Identifier: BSD-2-Clause
#include "preload/base/pool.h"

#include <stdalign.h>
#include <sys/param.h>

#include "common/fork.h"
#include "preload/base/caller.h"
#include "preload/base/real.h"

enum {
	MAPPING_SIZE = 256 * 1024
};

struct pool_item {
	struct pool_item *next;
	alignas(max_align_t) char object[];
};

/* The holder's fork generation plus 1, so that a child can take over its parent's lock. */
static atomic_uint holder;
static THREAD_LOCAL volatile bool is_held_here;

bool pools_lock(void)
{
	const unsigned int own = fork_generation() + 1;

	if (is_held_here)
		return false;
	is_held_here = true;
	while (atomic_exchange(&holder, own) == own)
		sched_yield();
	return true;
}

void pools_unlock(void)
{
	holder = 0;
	is_held_here = false;
}

/*
 * `unused_size` stays too small until `unused` is set, so a concurrent fork() only wastes memory.
 */
static struct pool_item *carve(struct pool *pool)
{
	const size_t size = roundup(sizeof(struct pool_item) + pool->size, alignof(max_align_t));

	if (pool->unused_size < size) {
		void *mapping = mmap(NULL, MAPPING_SIZE, PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		if (mapping == MAP_FAILED)
			return NULL;
		pool->unused = mapping;
		atomic_thread_fence(memory_order_release);
		pool->unused_size = MAPPING_SIZE;
	}
	pool->unused_size -= size;
	return (void *)(pool->unused + pool->unused_size);
}

void *pool_get(struct pool *pool)
{
	struct pool_item *item;

	if (!pools_lock())
		return NULL;
	/* There is no ABA problem: only the lock's holder removes items. */
	item = pool->free_items;
	while (item && !atomic_compare_exchange_weak(&pool->free_items, &item, item->next))
		;
	if (!item)
		item = carve(pool);
	pools_unlock();
	return item ? item->object : NULL;
}

void pool_put(struct pool *pool, void *object)
{
	struct pool_item *item = container_of(object, struct pool_item, object);

	item->next = pool->free_items;
	while (!atomic_compare_exchange_weak(&pool->free_items, &item->next, item))
		;
}
