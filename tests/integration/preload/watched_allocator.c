// SPDX-License-Identifier: BSD-2-Clause
#include "watched_allocator.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *memory);

static atomic_ulong calls;

unsigned long allocator_calls(void)
{
	return calls;
}

void *malloc(size_t size)
{
	calls++;
	return __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	calls++;
	return __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	calls++;
	return __libc_realloc(ptr, size);
}

void *memalign(size_t alignment, size_t size)
{
	calls++;
	return __libc_memalign(alignment, size);
}

void *aligned_alloc(size_t alignment, size_t size)
{
	return memalign(alignment, size);
}

int posix_memalign(void **memptr, size_t alignment, size_t size)
{
	*memptr = memalign(alignment, size);
	return *memptr ? 0 : ENOMEM;
}

void free(void *ptr)
{
	calls += ptr != NULL;
	__libc_free(ptr);
}
