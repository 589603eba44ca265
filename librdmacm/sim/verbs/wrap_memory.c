/* SPDX-License-Identifier: BSD-2-Clause */
/* The calls through which a program can take registered memory away. */
#include <malloc.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/api.h"
#include "sim/libc/wrappers.h"
#include "sim/verbs/watch.h"

DECLARE_NEXT(malloc_usable_size)
DECLARE_NEXT(mprotect)
DECLARE_NEXT(mremap)
DECLARE_NEXT(munmap)
DECLARE_NEXT(realloc)
DECLARE_NEXT(shmdt)

static void *_Atomic next_free;
static bool knows_sizes;

/* dlsym() may call free() itself. What it frees then is leaked. */
static ALWAYS_INLINE void release(void *block)
{
	static _Thread_local volatile bool is_looking;

	if (unlikely(!next_free)) {
		if (is_looking)
			return;
		is_looking = true;
		next_find(&next_free, "free");
		is_looking = false;
	}
	NEXT(free)(block);
}

/* libc's malloc_usable_size() would misread the blocks of an allocator that lacks its own. */
__attribute__((constructor)) static void examine_allocator(void)
{
	Dl_info frees;
	Dl_info measures;

	release(NULL);
	knows_sizes =
		dladdr(next_free, &frees) &&
		dladdr(next_find(&next_malloc_usable_size, "malloc_usable_size"), &measures) &&
		frees.dli_fbase == measures.dli_fbase;
}

static bool is_watching(const void *block)
{
	return atomic_load_explicit(&watch_count, memory_order_relaxed) && block && knows_sizes;
}

API void free(void *block)
{
	if (is_watching(block))
		watch_free(block, NEXT(malloc_usable_size)(block), release);
	else
		release(block);
}

/* A registered block that has to grow always moves, so that the old one is seen to be freed. */
API void *realloc(void *block, size_t size)
{
	const size_t old_size = is_watching(block) ? NEXT(malloc_usable_size)(block) : 0;
	void *moved;

	if (!old_size || !watch_is_within(block, old_size))
		return NEXT(realloc)(block, size);
	if (size <= old_size) {
		watch_report((uintptr_t)block, old_size, WATCH_DOUBTFUL);
		return NEXT(realloc)(block, size);
	}
	moved = NEXT(realloc)(NULL, size);
	if (moved) {
		memcpy(moved, block, old_size);
		watch_free(block, old_size, release);
	}
	return moved;
}

static size_t whole_pages(size_t length)
{
	return roundup(length, (size_t)getpagesize());
}

/* The kernel refuses a range that does not start a page. */
static void report_pages(const void *start, size_t length, enum watch_flags change)
{
	if (watch_count && !((uintptr_t)start % (uintptr_t)getpagesize()))
		watch_report((uintptr_t)start, whole_pages(length), change);
}

/* Before the constructors, the caller of these two may be an allocator that dlsym() would need. */
API int munmap(void *start, size_t length)
{
	report_pages(start, length, WATCH_UNMAPPED);
	return next_munmap ? NEXT(munmap)(start, length) : (int)syscall(SYS_munmap, start, length);
}

API int mprotect(void *start, size_t length, int protection)
{
	if (!(protection & PROT_WRITE))
		report_pages(start, length, WATCH_DOUBTFUL);
	return next_mprotect ? NEXT(mprotect)(start, length, protection)
			     : (int)syscall(SYS_mprotect, start, length, (long)protection);
}

/* For an allocator that calls mmap() before the constructors, when dlsym() would need it. */
static void *map_directly(void *start, size_t length, long protection, long flags, long fd,
			  int64_t offset)
{
#if defined(__s390x__)
	return (void *)syscall(
		SYS_mmap, (long[]){ (long)start, (long)length, protection, flags, fd, offset });
#elif defined(SYS_mmap2)
	return (void *)syscall(SYS_mmap2, start, length, protection, flags, fd,
			       (long)(offset / 4096));
#else
	return (void *)syscall(SYS_mmap, start, length, protection, flags, fd, offset);
#endif
}

/* Allocators give pages back with MAP_FIXED. A file's pages may be the same ones as before. */
#define WRAP_MMAP(name, offset_type)                                                             \
	DECLARE_NEXT(name)                                                                       \
	API void *name(void *start, size_t length, int protection, int flags, int fd,            \
		       offset_type offset)                                                       \
	{                                                                                        \
		if (flags & MAP_FIXED)                                                           \
			report_pages(start, length,                                              \
				     flags &MAP_ANONYMOUS ? WATCH_UNMAPPED : WATCH_DOUBTFUL);    \
		return next_##name ? NEXT(name)(start, length, protection, flags, fd, offset)    \
				   : map_directly(start, length, protection, flags, fd, offset); \
	}

WRAP_MMAP(mmap, off_t)
#ifdef __GLIBC__
WRAP_MMAP(mmap64, off64_t)
#endif

API void *mremap(void *start, size_t length, size_t new_length, int flags, ...)
{
	const uintptr_t old = (uintptr_t)start;
	void *wanted = NULL;
	va_list arguments;
	size_t kept;
	void *moved;

	va_start(arguments, flags);
	if (flags & ~MREMAP_MAYMOVE)
		wanted = va_arg(arguments, void *);
	va_end(arguments);
	watch_report(old, length, WATCH_DOUBTFUL);
	moved = NEXT(mremap)(start, length, new_length, flags, wanted);
	kept = moved == start ? whole_pages(new_length) : 0;
	if (moved != MAP_FAILED && kept < length)
		watch_report(old + kept, whole_pages(length) - kept, WATCH_UNMAPPED);
	return moved;
}

/* The segment's size is not known here. */
API int shmdt(const void *start)
{
	watch_report((uintptr_t)start, SIZE_MAX, WATCH_DOUBTFUL);
	return NEXT(shmdt)(start);
}
