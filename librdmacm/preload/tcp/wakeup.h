/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Wake-up fds for threads that sleep in poll() on moved sockets. A thread borrows one for each
 * poll(), and a socket keeps a bit for each waiting thread. A stale bit only causes a spurious
 * wake-up.
 */
#ifndef PRELOAD_TCP_WAKEUP_H
#define PRELOAD_TCP_WAKEUP_H

#include <stdint.h>

/*
 * Returns a wake-up fd's index, or a negative errno if all 64 are in use or no descriptor is left.
 */
int wakeup_borrow(void);
void wakeup_give_back(int wakeup);

int wakeup_fd(int wakeup);
void wakeup_clear(int wakeup);
void wakeups_signal(uint64_t wakeups);

/* Closes the wake-up fds that no thread has borrowed. Call it when no move is left. */
void wakeups_close_unused(void);
void wakeups_close_in_child(void);

#endif
