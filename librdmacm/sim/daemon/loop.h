/* SPDX-License-Identifier: BSD-2-Clause */
/* The daemon's single-threaded event loop, for descriptors and timers. No callback may block. */
#ifndef SIM_DAEMON_LOOP_H
#define SIM_DAEMON_LOOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/timer_heap.h"

struct source {
	int fd;
	/*
	 * Called when the descriptor is readable or has hung up. Hang-ups are dispatched first, so
	 * a call sees the effect of every close() that came before it.
	 */
	void (*ready)(struct source *source, bool hung_up);
};

int loop_init(void);

int loop_add(struct source *source);

/* Like loop_add(), but reports only a hang-up. */
int loop_add_for_hang_up(struct source *source);

/* Reports room to write in place of data to read, or goes back to that. */
int loop_await_room(struct source *source, bool awaits_room);

/* Also closes the descriptor. The source may be freed at once, even from a callback. */
void loop_remove(struct source *source);

/* As sim_accept(), but drops the client if descriptors are exhausted, or it would wait for ever. */
int loop_accept(int listener, int *pid);

/* Starts or restarts a timer. Due timers run in order, before the next call is read. */
void timer_start(struct timer *timer, int64_t delay_ns);
void timer_start_at(struct timer *timer, int64_t due);
void timer_stop(struct timer *timer);

/* Waits for descriptors or timers, and runs their callbacks. */
void loop_run_once(void);

#endif
