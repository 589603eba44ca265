/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The steward is the thread that does for rsockets what the kernel does for sockets while the
 * application is busy elsewhere: it makes and accepts connections, notices their end, and runs
 * timers. No stream data passes through it. It starts when a socket first needs it, and ends with
 * the last socket.
 */
#ifndef RSOCKET_CORE_CM_THREAD_H
#define RSOCKET_CORE_CM_THREAD_H

#include "rsocket/core/socket.h"

/* Sets sock->steward. Fails with -ENODEV if there is no RDMA device. */
int cm_thread_get(struct rsock *sock);
/* Once the socket has no id left. Call it without any lock. */
void cm_thread_put(struct rsock *sock);

/* The rest need the socket's lock. */

int cm_thread_start(void);

/* An id whose events go to on_cm_event(), once the thread has been started. */
int cm_thread_create_id(struct rsock *sock, enum rdma_port_space ps, struct rdma_cm_id **id);

/* Runs on_timer() once, at this time. NEVER cancels that. */
void cm_thread_set_timer(struct rsock *sock, int64_t time);

/* Runs on_wake() once, when wake_fd is readable, and then wakes the socket's sleepers. */
int cm_thread_watch_wake_fd(struct rsock *sock);

#endif
