/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Notices when the program unmaps or frees registered memory. A device pins such memory and goes on
 * using it. The simulator cannot, so it refuses the access instead of crashing.
 */
#ifndef SIM_VERBS_WATCH_H
#define SIM_VERBS_WATCH_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum watch_flags {
	WATCH_UNMAPPED = 1 << 0, /* from `unmapped_start` to `unmapped_end` */
	WATCH_FREED = 1 << 1,
	WATCH_DOUBTFUL = 1 << 2,    /* ask the kernel before each access */
	WATCH_BELOW_BREAK = 1 << 3, /* malloc() may give the pages back, and calls no wrapper */
};

struct watch {
	uintptr_t start;
	uintptr_t end;
	atomic_uint flags;
	uintptr_t unmapped_start;
	uintptr_t unmapped_end;
	/* A freed block around the range, which is kept from the allocator. */
	void *held_block;
	size_t held_size;
};

/* These two need the verbs lock. Removing a watch that was never added does nothing. */
int watch_add(struct watch *watch, uintptr_t start, size_t length);
void watch_remove(struct watch *watch);

/* The end of the pages below the program break, or 0 if libc never lowers that. */
uintptr_t watch_heap_end(void);

/* Empties the table in a forked child. */
void watch_forget_all(void);

/* The range that the holder of the verbs lock is copying. Unmapping it waits for the copy. */
extern __attribute__((visibility("hidden"))) const struct watch *_Atomic watch_in_use;

/* Returns the watch's flags. Call watch_leave() after the access. */
static inline unsigned int watch_enter(const struct watch *watch)
{
	atomic_store(&watch_in_use, watch);
	return atomic_load(&watch->flags);
}

static inline void watch_leave(void)
{
	atomic_store_explicit(&watch_in_use, NULL, memory_order_release);
}

/* The rest is for the wrappers of libc's functions. It takes no lock but its own. */

extern __attribute__((visibility("hidden"))) atomic_size_t watch_count;

/* Call before the range changes, with WATCH_UNMAPPED or WATCH_DOUBTFUL. */
void watch_report(uintptr_t start, size_t length, enum watch_flags change);

/* Whether a watched range lies wholly within the allocator's block. */
bool watch_is_within(const void *block, size_t size);

/* Marks the ranges in the block, and passes it to `release`, now or once they are unwatched. */
void watch_free(void *block, size_t size, void (*release)(void *block));

#endif
