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
	/* The untouched part of the newest mapping. */
	char *unused;
	size_t unused_size;
};

/* Zeroed the first time, and after that as it was put back. NULL if there is no memory. */
void *pool_get(struct pool *pool);
void pool_put(struct pool *pool, void *object);

/*
 * The lock of all pools, for other short allocations too. It fails in a signal handler that has
 * interrupted its holder.
 */
bool pools_lock(void);
void pools_unlock(void);

#endif
