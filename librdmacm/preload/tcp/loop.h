/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The background thread's epoll set and its doorbell. The doorbell is a Unix socket named after a
 * random id, so that other processes which share a socket can wake the thread too.
 *
 * common/event_loop does not fit, for three reasons: a signal handler must be able to wake this
 * loop, so must another process, and the thread must have ended before setns() or unshare().
 */
#ifndef PRELOAD_TCP_LOOP_H
#define PRELOAD_TCP_LOOP_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct watch {
	void (*on_ready)(struct watch *watch);
};

int loop_open(void);
void loop_close(void);

/* Returns the id of this process's loop, or 0 if it has none. A parent's loop does not count. */
uint32_t loop_id(void);
bool loop_is_this_thread(void);

int loop_watch(int fd, uint32_t events, struct watch *watch);
void loop_unwatch(int fd);

/* Makes the loop run its timers by `time`. Any thread may call this while the loop is open. */
void loop_wake_by(int64_t time);

/* Makes another process's loop run its timers now. Returns -ECONNREFUSED if that loop has ended. */
int loop_wake_other(uint32_t id);

/* Runs the handlers of ready watches until the timers are due. The background thread calls this. */
void loop_run(void (*before_work)(void), void (*after_work)(void));

#endif
