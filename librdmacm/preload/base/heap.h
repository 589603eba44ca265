/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The private heap. It takes no lock, so it works in any signal handler and in a child of fork().
 * Freed blocks are reused, but never unmapped.
 *
 * A handler may call connect() or close() when it has interrupted malloc(). Those calls reach
 * libibverbs, a provider and pthread_create(), all of which allocate. So wrappers/malloc.c serves
 * a thread from this heap while the thread works for the library.
 */
#ifndef PRELOAD_BASE_HEAP_H
#define PRELOAD_BASE_HEAP_H

#include <stddef.h>

#include "common/cleanup.h"
#include "common/lock.h"
#include "preload/base/caller.h"
#include "preload/base/deferral.h"

/* These three return NULL with errno set on failure. `alignment` is a power of two. */
void *heap_alloc(size_t size);
void *heap_alloc_array(size_t count, size_t size); /* zeroed */
void *heap_alloc_aligned(size_t alignment, size_t size);
void heap_free(void *memory);

bool heap_owns(const void *memory);
size_t heap_usable_size(const void *memory);

extern THREAD_LOCAL unsigned int heap_scopes;

/*
 * Whether this thread works for the library: it is in a scope, or defers its handlers, as
 * under each of the preload's locks.
 */
static inline bool heap_is_selected(void)
{
	return heap_scopes || deferral_depth;
}

/* Scopes nest. One also ends if the thread is cancelled, or a handler jumps out of it. */
void heap_scope_begin(struct cleanup *scope);

/* Evaluates the call in a scope. */
#define ON_PRIVATE_HEAP(call)                                               \
	__extension__({                                                     \
		struct cleanup scope __attribute__((cleanup(cleanup_run))); \
                                                                            \
		heap_scope_begin(&scope);                                   \
		call;                                                       \
	})

#endif
