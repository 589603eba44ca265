/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A blocked call wakes now and then to copy data or take a control message, and a handler that ran
 * just then would not interrupt it. So such a call holds its signals while it is awake, and takes
 * them in ppoll(). A wait that SA_RESTART must resume cannot do so: Linux never restarts a call
 * that changes the signal mask. Unlike signals_hold(), which covers a lock, this lasts for a call.
 */
#ifndef RSOCKET_CORE_SIGNALS_H
#define RSOCKET_CORE_SIGNALS_H

#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

/* No lock may be held during any of these calls. */

/* Does nothing under the preload library, which reports the handlers that have run. */
void wait_hold_signals(void);
void wait_release_signals(void);
bool wait_needs_to_hold_signals(void);

/* Lets the held signals in, if they have been held since before `time`. True if a handler ran. */
bool wait_take_signals(int64_t time);

/* As ppoll() and epoll_pwait(), but with a negative errno. Held signals come in meanwhile. */
int wait_ppoll(struct pollfd *fds, nfds_t count, int64_t timeout, const sigset_t *mask);
int wait_epoll(int fd, struct epoll_event *events, int room, int timeout_ms);

#endif
