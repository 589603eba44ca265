// SPDX-License-Identifier: BSD-2-Clause
/*
 * The allocator. A thread that works for the library gets the private heap, and never enters the
 * program's allocator; see base/heap.h. Every other call is passed on.
 */
#include "preload/wrappers/wrappers.h"

#include <dlfcn.h>
#include <malloc.h>
#include <string.h>
#include <sys/param.h>

#include "preload/base/heap.h"
#include "preload/base/real.h"

/* A block of the program's allocator that was freed while that allocator was out of bounds. */
struct deferred_free {
	struct deferred_free *next;
	void *memory;
};

static struct deferred_free *_Atomic deferred_frees;

/* False if the program's realloc() or free() would not pass a private block on to the wrappers. */
static atomic_bool is_interposed;
static THREAD_LOCAL volatile unsigned int probes_seen;

static bool uses_private_heap(void)
{
	if (!heap_is_selected())
		return false;
	if (is_interposed)
		return true;
	probes_seen++;
	return false;
}

static void defer_free(void *memory)
{
	struct deferred_free *entry = memory ? heap_alloc(sizeof(*entry)) : NULL;

	if (!entry)
		return;
	*entry = (struct deferred_free){ deferred_frees, memory };
	while (!atomic_compare_exchange_weak(&deferred_frees, &entry->next, entry))
		;
}

static void run_deferred_frees(void)
{
	struct deferred_free *next;

	for (struct deferred_free *entry = atomic_exchange(&deferred_frees, NULL); entry;
	     entry = next) {
		next = entry->next;
		REAL(free)(entry->memory);
		heap_free(entry);
	}
}

API void *malloc(size_t size)
{
	return uses_private_heap() ? heap_alloc(size) : REAL(malloc)(size);
}

API void *calloc(size_t nmemb, size_t size)
{
	return uses_private_heap() ? heap_alloc_array(nmemb, size) : REAL(calloc)(nmemb, size);
}

static void release(void *memory)
{
	if (heap_owns(memory)) {
		heap_free(memory);
	} else if (uses_private_heap()) {
		defer_free(memory);
	} else {
		if (deferred_frees)
			run_deferred_frees();
		REAL(free)(memory);
	}
}

API void free(void *ptr)
{
	release(ptr);
}

static size_t usable_size(void *memory)
{
	return heap_owns(memory) ? heap_usable_size(memory) : REAL(malloc_usable_size)(memory);
}

API size_t malloc_usable_size(void *ptr)
{
	return usable_size(ptr);
}

API void *realloc(void *ptr, size_t size)
{
	size_t old_size;
	void *moved;

	if (!heap_owns(ptr) && !uses_private_heap())
		return REAL(realloc)(ptr, size);
	if (!ptr)
		return heap_alloc(size);
	if (!size) {
		release(ptr);
		return NULL;
	}
	old_size = usable_size(ptr);
	if (size <= old_size)
		return ptr;
	moved = heap_alloc(size);
	if (!moved)
		return NULL;
	memcpy(moved, ptr, old_size);
	release(ptr);
	return moved;
}

/* An invalid alignment is left to the program's allocator. */
static bool aligns_on_private_heap(size_t alignment)
{
	return alignment >= sizeof(void *) && powerof2(alignment) && uses_private_heap();
}

API void *memalign(size_t alignment, size_t size)
{
	return aligns_on_private_heap(alignment) ? heap_alloc_aligned(alignment, size)
						 : REAL(memalign)(alignment, size);
}

API void *aligned_alloc(size_t alignment, size_t size)
{
	return aligns_on_private_heap(alignment) ? heap_alloc_aligned(alignment, size)
						 : REAL(aligned_alloc)(alignment, size);
}

API int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	void *memory;

	if (!aligns_on_private_heap(alignment))
		return REAL(posix_memalign)(memptr, alignment, size);
	memory = heap_alloc_aligned(alignment, size);
	if (!memory)
		return ENOMEM;
	*memptr = memory;
	return 0;
}

void free_as_program(void *memory)
{
	((__typeof__(&free))dlsym(RTLD_DEFAULT, "free"))(memory);
}

/*
 * The executable or an earlier library may define the allocator. Comparing addresses would not
 * tell, since such a definition may forward its calls, and a PLT entry may stand for the function.
 */
__attribute__((constructor)) static void probe_allocator(void)
{
	__typeof__(&realloc) programs_realloc = dlsym(RTLD_DEFAULT, "realloc");
	__typeof__(&free) programs_free = dlsym(RTLD_DEFAULT, "free");
	const int error = errno;
	void *memory = programs_realloc(NULL, 1);
	bool reaches_realloc;

	heap_scopes++;
	probes_seen = 0;
	memory = programs_realloc(memory, 2);
	reaches_realloc = probes_seen;
	probes_seen = 0;
	programs_free(memory);
	heap_scopes--;
	is_interposed = reaches_realloc && probes_seen;
	errno = error;
}
