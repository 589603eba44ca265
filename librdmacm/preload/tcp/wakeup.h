/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Wake-up descriptors for threads that sleep in poll() on moved sockets. A thread borrows one for
 * each sleep, and a socket keeps a bit for each that waits on it. A stale bit only wakes in vain.
 */
#ifndef PRELOAD_TCP_WAKEUP_H
#define PRELOAD_TCP_WAKEUP_H

#include <stdint.h>

/* The number of a bit, or a negative errno if all 64 are in use or no descriptor is left. */
int wakeup_borrow(void);
void wakeup_give_back(int wakeup);

int wakeup_fd(int wakeup);
void wakeup_clear(int wakeup);
void wakeups_signal(uint64_t wakeups);

/* Once no socket is moved. */
void wakeups_close_unused(void);
void wakeups_close_in_child(void);

#endif
