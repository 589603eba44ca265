/* SPDX-License-Identifier: BSD-2-Clause */
/* Who carries a call on a direct socket: its rsocket or the kernel. */
#ifndef PRELOAD_DIRECT_TRANSPORT_H
#define PRELOAD_DIRECT_TRANSPORT_H

#include "preload/base/cleanup.h"
#include "preload/direct/socket.h"

struct direct_call {
	struct direct_socket *sock;
	struct cleanup cleanup;
};

/* Holds a reference until the end of the call. False if the descriptor is no direct socket. */
bool direct_call_begin(struct direct_call *call, int fd);
void direct_call_end(struct direct_call *call);

/*
 * The rsocket, BY_KERNEL, or a negative errno. Unless `flags` has MSG_DONTWAIT or the socket is
 * non-blocking, it waits for an attempt to connect.
 */
int direct_transport(struct direct_socket *sock, int fd, int flags);

/* The same without waiting. A socket that is still connecting answers for itself. */
int direct_transport_to_ask(struct direct_socket *sock, int fd);

#endif
