/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An RDMA listener cannot be shared with a child, yet many servers listen and then fork to detach
 * or to start workers. So a parent that has not used its listener gives the port up when a
 * descendant asks, over a socket pair that is made at the fork.
 */
#ifndef PRELOAD_DIRECT_HANDOVER_H
#define PRELOAD_DIRECT_HANDOVER_H

#include "preload/direct/socket.h"

/* Installs the fork handlers. Call it before the first direct socket is created. */
void handover_prepare(void);

/*
 * Asks the process that created the listener to release its port. Returns once that process has
 * done so, has refused, has exited or has timed out. The caller holds the socket's lock.
 */
void handover_request(struct direct_socket *listener);

/* When a socket is freed, call the first before its rsocket is closed, and the second after. */
void handover_stop(struct direct_socket *sock);
void handover_free(struct direct_socket *sock);

#endif
