/* SPDX-License-Identifier: BSD-2-Clause */
/* Timers in order of their expiry: a pairing heap, which needs no memory besides the timers. */
#ifndef COMMON_TIMER_HEAP_H
#define COMMON_TIMER_HEAP_H

#include <stdbool.h>
#include <stdint.h>

/* Zero the timer, and set `expired`. */
struct timer {
	void (*expired)(struct timer *timer);
	int64_t due;
	uint64_t order; /* breaks ties in expiry; 0 while the timer is stopped */
	struct timer *child;
	struct timer *sibling;
	struct timer *previous; /* the previous sibling, or else the parent */
};

/* All zeros is an empty heap. */
struct timer_heap {
	struct timer *first;
	uint64_t last_order;
};

static inline bool timer_is_running(const struct timer *timer)
{
	return timer->order;
}

/* Starts or restarts the timer. Timers with the same expiry keep the order of these calls. */
void timer_heap_add(struct timer_heap *heap, struct timer *timer, int64_t due);

/* Does nothing to a timer that is stopped. */
void timer_heap_remove(struct timer_heap *heap, struct timer *timer);

#endif
