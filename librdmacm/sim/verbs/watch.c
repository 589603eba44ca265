/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/watch.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/mutex.h"

enum {
	BUCKET_BITS = 12,
	BUCKETS = 4096,
	/* An allocator is not expected to unmap a smaller block when it is freed. */
	LARGE_BLOCK = 1 << 16,
	/* A registration cache keeps its MRs of held blocks, and they count as locked memory. */
	MAX_HELD = 1 << 20,
	MAX_HELD_BLOCK = 1 << 17,
};

const struct watch *_Atomic watch_in_use;
atomic_size_t watch_count;

/* Nothing is allocated or mapped under this lock, since allocators call munmap() under theirs. */
static struct mutex mutex;
static _Thread_local bool holds_mutex;

static struct watch **sorted; /* by start */
static size_t room;
static size_t longest;
static size_t held_bytes;
static void (*release_held)(void *block);

/* How many ranges start in each class of addresses. Most calls of free() look no further. */
static atomic_uint starts[BUCKETS];

/* False in a signal handler that has interrupted the holder. */
static bool lock(void)
{
	if (holds_mutex)
		return false;
	holds_mutex = true;
	mutex_lock(&mutex);
	return true;
}

static void unlock(void)
{
	mutex_unlock(&mutex);
	holds_mutex = false;
}

static atomic_uint *bucket(uintptr_t address)
{
	return &starts[(address >> BUCKET_BITS) % BUCKETS];
}

/* The index of the first range that starts at or after `address`. */
static size_t first_from(uintptr_t address)
{
	size_t low = 0;
	size_t high = watch_count;

	while (low < high) {
		const size_t middle = (low + high) / 2;

		if (sorted[middle]->start < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static int grow(void)
{
	const size_t new_room = room ? 2 * room : 64;
	struct watch **grown = malloc(new_room * sizeof(struct watch *));
	struct watch **old = sorted;

	if (!grown || !lock()) {
		free(grown);
		return -ENOMEM;
	}
	if (old)
		memcpy(grown, old, watch_count * sizeof(struct watch *));
	sorted = grown;
	room = new_room;
	unlock();
	free(old);
	return 0;
}

uintptr_t watch_heap_end(void)
{
#ifdef __GLIBC__
	const uintptr_t mask = (uintptr_t)getpagesize() - 1;

	return ((uintptr_t)sbrk(0) + mask) & ~mask;
#else
	return 0;
#endif
}

int watch_add(struct watch *watch, uintptr_t start, size_t length)
{
	size_t place;

	*watch = (struct watch){ .start = start, .end = start + length };
	if (!length)
		return 0;
	if (watch->end <= watch_heap_end())
		watch->flags = WATCH_BELOW_BREAK;
	if ((watch_count == room && grow()) || !lock())
		return -ENOMEM;
	place = first_from(start + 1);
	memmove(&sorted[place + 1], &sorted[place], (watch_count - place) * sizeof(struct watch *));
	sorted[place] = watch;
	longest = MAX(longest, length);
	++*bucket(start);
	watch_count++;
	unlock();
	return 0;
}

static bool is_held(const void *block, size_t size)
{
	const uintptr_t start = (uintptr_t)block;

	for (size_t i = first_from(start); i < watch_count && sorted[i]->start < start + size; i++)
		if (sorted[i]->held_block == block)
			return true;
	return false;
}

void watch_remove(struct watch *watch)
{
	void *block = NULL;

	if (!lock())
		return;
	for (size_t i = first_from(watch->start);
	     i < watch_count && sorted[i]->start == watch->start; i++) {
		if (sorted[i] != watch)
			continue;
		watch_count--;
		--*bucket(watch->start);
		memmove(&sorted[i], &sorted[i + 1], (watch_count - i) * sizeof(struct watch *));
		if (watch->held_block && !is_held(watch->held_block, watch->held_size)) {
			block = watch->held_block;
			held_bytes -= watch->held_size;
		}
		break;
	}
	unlock();
	if (block)
		release_held(block);
}

void watch_forget_all(void)
{
	mutex = (struct mutex){ 0 };
	watch_in_use = NULL;
	if (watch_count)
		memset(starts, 0, sizeof(starts));
	watch_count = 0;
	held_bytes = 0;
}

/* The wait is limited, since this may be a signal handler that has interrupted the copy. */
static void mark(struct watch *watch, enum watch_flags flag)
{
	int64_t deadline;

	watch->flags |= flag;
	if (watch_in_use != watch)
		return;
	deadline = clock_ns_after(NS_PER_S);
	while (watch_in_use == watch && clock_now_ns() < deadline)
		sched_yield();
}

/* A watch records one unmapped range. The kernel is asked about any other. */
static void mark_unmapped(struct watch *watch, uintptr_t start, uintptr_t end)
{
	if (!(watch->flags & WATCH_UNMAPPED)) {
		watch->unmapped_start = start;
		watch->unmapped_end = end;
		mark(watch, WATCH_UNMAPPED);
	} else {
		mark(watch, WATCH_DOUBTFUL);
	}
}

void watch_report(uintptr_t start, size_t length, enum watch_flags change)
{
	const uintptr_t end = start + MIN(length, UINTPTR_MAX - start);

	if (!watch_count || !length || !lock())
		return;
	for (size_t i = first_from(start - MIN(start, longest));
	     i < watch_count && sorted[i]->start < end; i++) {
		if (sorted[i]->end <= start)
			continue;
		if (change == WATCH_UNMAPPED)
			mark_unmapped(sorted[i], start, end);
		else
			mark(sorted[i], change);
	}
	unlock();
}

static bool may_start_within(uintptr_t start, size_t size)
{
	if (size >= LARGE_BLOCK)
		return true;
	for (uintptr_t page = start >> BUCKET_BITS; page <= (start + size) >> BUCKET_BITS; page++)
		if (atomic_load_explicit(bucket(page << BUCKET_BITS), memory_order_relaxed))
			return true;
	return false;
}

/*
 * The next range that lies wholly within the block, from index `*i` on. One that reaches beyond it
 * is not the block's: registration caches round their ranges up to pages.
 */
static struct watch *next_within(uintptr_t start, size_t size, size_t *i)
{
	for (*i = MAX(*i, first_from(start)); *i < watch_count && sorted[*i]->start < start + size;
	     ++*i)
		if (sorted[*i]->end <= start + size)
			return sorted[(*i)++];
	return NULL;
}

bool watch_is_within(const void *block, size_t size)
{
	size_t i = 0;
	bool found;

	if (!may_start_within((uintptr_t)block, size) || !lock())
		return false;
	found = next_within((uintptr_t)block, size, &i);
	unlock();
	return found;
}

static bool is_mapped(uintptr_t address)
{
	const int error = errno;
	const uintptr_t page = address - address % (uintptr_t)getpagesize();
	const bool is_there = !syscall(SYS_msync, page, 1L, (long)MS_ASYNC);

	errno = error;
	return is_there;
}

/* Returns true if the block is held. Holding it keeps its address from being allocated again. */
static bool mark_freed(void *block, size_t size, void (*release)(void *block))
{
	struct watch *watch;
	size_t i = 0;
	bool holds;

	if (!lock())
		return false;
	holds = size <= MAX_HELD_BLOCK && held_bytes + size <= MAX_HELD && !is_held(block, size) &&
		next_within((uintptr_t)block, size, &i);
	if (holds) {
		held_bytes += size;
		release_held = release;
	}
	for (i = 0; (watch = next_within((uintptr_t)block, size, &i));) {
		mark(watch, WATCH_FREED | WATCH_DOUBTFUL);
		if (holds) {
			watch->held_block = block;
			watch->held_size = size;
		}
	}
	unlock();
	return holds;
}

/* Where the pages have stayed, a registration cache may rightly use its MR for the next block. */
static void unmark_mapped(uintptr_t start, size_t size)
{
	struct watch *watch;

	if (!lock())
		return;
	for (size_t i = 0; (watch = next_within(start, size, &i));)
		if (is_mapped(watch->start))
			watch->flags &= ~(unsigned int)WATCH_FREED;
	unlock();
}

void watch_free(void *block, size_t size, void (*release)(void *block))
{
	const uintptr_t start = (uintptr_t)block;
	const bool is_registered = watch_is_within(block, size);

	if (is_registered && mark_freed(block, size, release))
		return;
	if (size >= LARGE_BLOCK)
		watch_report(start, size, WATCH_DOUBTFUL);
	release(block);
	if (is_registered)
		unmark_mapped(start, size);
}
