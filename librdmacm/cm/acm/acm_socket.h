/* SPDX-License-Identifier: BSD-2-Clause */
/* Non-blocking connections to ibacm. Nothing here waits, or is a cancellation point. */
#ifndef CM_ACM_ACM_SOCKET_H
#define CM_ACM_ACM_SOCKET_H

/* Starts a connection, and returns it or a negative errno; -EAGAIN if the daemon's queue is full.
 */
int acm_socket_connect(void);

/* Returns a connection that an earlier lookup has left, or -1. The daemon may have closed it. */
int acm_socket_reuse(void);

/* Keeps a connection with no request outstanding for later, or closes it. */
void acm_socket_keep(int fd);

#endif
