/* SPDX-License-Identifier: BSD-2-Clause */
/* The fabric's one thread: descriptors and timers. Nothing that it calls may block. */
#ifndef SIM_DAEMON_LOOP_H
#define SIM_DAEMON_LOOP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/timer_heap.h"

struct source {
	int fd;
	/*
	 * The descriptor is readable, or has hung up. Hang-ups are told first, so a call sees the
	 * effect of every close() that came before it.
	 */
	void (*ready)(struct source *source, bool hung_up);
};

int loop_init(void);

int loop_add(struct source *source);

/* The same for a descriptor whose input is of no interest. */
int loop_add_for_hang_up(struct source *source);

/* Closes its descriptor too. The source may be freed at once, even from a callback. */
void loop_remove(struct source *source);

/* As sim_accept(). Short of descriptors it turns the caller away, who would wait for ever. */
int loop_accept(int listener, int *pid);

/* Starts or restarts it. Timers that are due run in order, before any further call is read. */
void timer_start(struct timer *timer, int64_t delay_ns);
void timer_stop(struct timer *timer);

/* Waits for something to do, and does it. */
void loop_run_once(void);

#endif
