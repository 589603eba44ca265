/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The background thread's epoll set and its doorbell. The doorbell is a Unix socket named after a
 * random id, so that other processes which share a socket can ring it too.
 *
 * This is not common/event_loop, for three reasons: a signal handler must be able to wake it, so
 * must another process, and its thread must be gone before setns() or unshare().
 */
#ifndef PRELOAD_TCP_LOOP_H
#define PRELOAD_TCP_LOOP_H

#include <stdatomic.h>
#include <stdint.h>

struct watch {
	void (*on_ready)(struct watch *watch);
};

int loop_open(void);
void loop_close(void);

/* 0 unless this very process has a loop. */
uint32_t loop_id(void);

int loop_watch(int fd, uint32_t events, struct watch *watch);
void loop_unwatch(int fd);

/* From any thread, while the loop is open: its timers are to run by this time. */
void loop_wake_by(int64_t time);

/* Has another process's loop run its timers now. -ECONNREFUSED if it has ended. */
int loop_wake_other(uint32_t id);

/* For the background thread: waits for watches and runs them, until the timers are due. */
void loop_run(void (*before_work)(void), void (*after_work)(void));

#endif
