/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Busy polling for threads that wait on moved sockets. A completion normally wakes the background
 * thread, which then wakes the program. A thread that gets events in quick succession instead polls
 * the CQs of those sockets itself, in each epoll_wait(), and leaves them unarmed until it sleeps.
 * The kernel's set still reports the events; see epoll_keys.h.
 *
 * All state here is the calling thread's.
 */
#ifndef PRELOAD_TCP_BUSY_POLL_H
#define PRELOAD_TCP_BUSY_POLL_H

#include "preload/base/caller.h"
#include "preload/tcp/socket.h"

/* The number of sockets that this thread's epoll_wait() polls. */
extern THREAD_LOCAL unsigned int busy_poll_count;

/* Call when an epoll_wait() that may block reports the socket. It needs the socket's lock. */
void busy_poll_note_event(struct tcp_socket *sock);

/* Call when a moved socket ends any other wait. Only such a wait lets the next one poll long. */
void busy_poll_note_ready(void);

/* Polls each socket's CQ once. */
void busy_poll_once(void);

/* Arms the CQs again. Call it before the thread sleeps. */
void busy_poll_stop(void);

/*
 * Returns true while a wait on moved sockets should go on polling, and not sleep. `until` belongs
 * to the wait, and starts as 0.
 */
bool busy_poll_continues(int64_t *until);

#endif
