/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The event loop: one thread that watches descriptors and runs timers. It exists only while someone
 * holds a reference to the loop. Callbacks run one at a time with no lock held, and must not block.
 * A child of fork() starts with no loop, and must not drop its parent's references.
 */
#ifndef COMMON_EVENT_LOOP_H
#define COMMON_EVENT_LOOP_H

#include "common/timer_heap.h"

/* Zero the watch, and set `ready`, which may also be called spuriously. */
struct fd_watch {
	void (*ready)(struct fd_watch *watch);
	int fd;
	bool is_added;
};

/* Takes a reference. The first opens the loop's two descriptors. */
int event_loop_get(void);

/* Takes a reference, and starts the thread as event_loop_start() does. */
int event_loop_join(const char *name);

/* The last reference ends the thread and waits for it, so hold no lock that fork() waits for. */
void event_loop_put(void);

bool event_loop_is_this_thread(void);

/* The remaining functions need a reference. */

/* Starts the thread under this name, unless it is running. Until then no callback runs. */
int event_loop_start(const char *name);

/* Adds the watch, or changes its epoll events. */
int event_loop_watch(struct fd_watch *watch, int fd, uint32_t events);
void event_loop_unwatch(struct fd_watch *watch);

/*
 * Runs the timer once, at this time of clock_now_ns(). NEVER stops it. Makes a system call only if
 * the thread would otherwise wake too late.
 */
void event_loop_set_timer(struct timer *timer, int64_t due);

/* Waits until the callback of a stopped timer or a removed watch has returned, for freeing it. */
void event_loop_await(const void *timer_or_watch);

#endif
