/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An RDMA listener cannot be shared with a child, yet many servers listen and then fork to detach
 * or to start workers. So a parent that has not used its listener gives the port up when a
 * descendant asks, over a socket pair that is made at the fork.
 */
#ifndef PRELOAD_DIRECT_HANDOVER_H
#define PRELOAD_DIRECT_HANDOVER_H

#include "preload/direct/socket.h"

/* Call before the first direct socket is made. */
void handover_prepare(void);

/* In a descendant, under the lock: returns once the maker has let go, has refused or is gone. */
void handover_request(struct direct_socket *listener);

/* For a socket that is being freed, before and after its rsocket is closed. */
void handover_stop(struct direct_socket *sock);
void handover_free(struct direct_socket *sock);

#endif
