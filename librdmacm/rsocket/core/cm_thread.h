/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The CM thread does for rsockets what the kernel does for sockets while the application is busy
 * elsewhere: it makes and accepts connections, buffers their data, detects their end, and runs
 * timers. It is the thread of the library's event loop, and reads one CM event channel that all
 * rsockets share. It starts when a socket first needs it, and rsockets keep it running until the
 * last one is freed.
 */
#ifndef RSOCKET_CORE_CM_THREAD_H
#define RSOCKET_CORE_CM_THREAD_H

#include "rsocket/core/socket.h"

/* Sets sock->cm_channel. Fails with -ENODEV if there is no RDMA device. */
int cm_thread_get(struct rsock *sock);
/* Call this with no lock held, once the socket has destroyed its ids. */
void cm_thread_put(struct rsock *sock);

/* The rest need the socket's lock. */

int cm_thread_start(void);

/* Creates an id whose events go to on_cm_event(), once the thread has been started. */
int cm_thread_create_id(struct rsock *sock, enum rdma_port_space ps, struct rdma_cm_id **id);

/* Runs on_timer() once, at this time. NEVER stops the timer. */
void cm_thread_set_timer(struct rsock *sock, int64_t time);

/* Runs on_background_wake() once, when wake_fd is readable, and then wakes the socket's sleepers.
 */
int cm_thread_watch_wake_fd(struct rsock *sock);
void cm_thread_unwatch_wake_fd(struct rsock *sock);

#endif
