/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Memory for small objects of one type. socket() and close() may be called from a signal handler,
 * where malloc() may not. The memory is never unmapped or given to another type, so a stale pointer
 * can still be read.
 */
#ifndef PRELOAD_BASE_POOL_H
#define PRELOAD_BASE_POOL_H

#include <stdbool.h>
#include <stddef.h>

struct pool {
	size_t size;
	struct pool_item *_Atomic free_items;
	/* The part of the newest mapping that has not been allocated yet. */
	char *unused;
	size_t unused_size;
};

/*
 * Returns an object, or NULL on failure. A new object is zeroed; a reused one keeps its contents.
 */
void *pool_get(struct pool *pool);
void pool_put(struct pool *pool, void *object);

/*
 * Takes the lock that all pools and other short allocations share. Returns false in a signal
 * handler that has interrupted the lock's holder.
 */
bool pools_lock(void);
void pools_unlock(void);

#endif
