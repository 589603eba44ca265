/* SPDX-License-Identifier: BSD-2-Clause */
/* Decides whether the rsocket or the kernel serves a call on a direct socket. */
#ifndef PRELOAD_DIRECT_TRANSPORT_H
#define PRELOAD_DIRECT_TRANSPORT_H

#include "common/cleanup.h"
#include "preload/direct/socket.h"

struct direct_call {
	struct direct_socket *sock;
	struct cleanup cleanup;
};

/* Holds a reference until the end of the call. Returns false if `fd` is not a direct socket. */
bool direct_call_begin(struct direct_call *call, int fd);
void direct_call_end(struct direct_call *call);

/*
 * Returns the rsocket, BY_KERNEL or a negative errno. Unless `flags` has MSG_DONTWAIT or the socket
 * is non-blocking, this waits for the outcome of a pending connect.
 */
int direct_transport(struct direct_socket *sock, int fd, int flags);

/* As direct_transport(), but never waits: it returns the rsocket even while that is connecting. */
int direct_transport_to_ask(struct direct_socket *sock, int fd);

#endif
