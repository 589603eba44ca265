// SPDX-License-Identifier: BSD-2-Clause
#include "allocator.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#define REAL(name) __asm__("__interceptor_" #name)
#define SANITIZED  1
#else
#define REAL(name) __asm__("__libc_" #name)
#define SANITIZED  0
#endif

/* The loader allocates before the sanitizers are ready. */
#define UNCHECKED __attribute__((no_sanitize("address", "undefined")))

void *real_malloc(size_t size) REAL(malloc);
void *real_calloc(size_t count, size_t size) REAL(calloc);
void *real_realloc(void *block, size_t size) REAL(realloc);
void real_free(void *block) REAL(free);

static atomic_long countdown;
static atomic_long blocks;

void fail_allocation(long nth)
{
	countdown = nth;
}

bool allocation_failure_is_pending(void)
{
	return countdown > 0;
}

long count_heap_blocks(void)
{
	return SANITIZED ? 0 : blocks;
}

UNCHECKED static bool is_refused(void)
{
	/* ASan allocates when a thread starts, and cannot do without. */
	if (countdown <= 0 || (SANITIZED && gettid() != getpid()) || --countdown != 0)
		return false;
	errno = ENOMEM;
	return true;
}

UNCHECKED static void *counted(void *block)
{
	blocks += block != NULL;
	return block;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
UNCHECKED void *malloc(size_t size)
{
	return is_refused() ? NULL : counted(real_malloc(size));
}

UNCHECKED void *calloc(size_t count, size_t size)
{
	return is_refused() ? NULL : counted(real_calloc(count, size));
}

UNCHECKED void *realloc(void *block, size_t size)
{
	if (!block)
		return malloc(size);
	blocks -= size == 0;
	return size && is_refused() ? NULL : real_realloc(block, size);
}

UNCHECKED void free(void *block)
{
	blocks -= block != NULL;
	real_free(block);
}

/* ASan's own strdup() would bypass malloc(). */
UNCHECKED char *strdup(const char *text)
{
	const size_t size = strlen(text) + 1;
	char *copy = malloc(size);

	return copy ? memcpy(copy, text, size) : NULL;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
