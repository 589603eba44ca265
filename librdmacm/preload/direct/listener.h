/* SPDX-License-Identifier: BSD-2-Clause */
/* Listening and accepting. Each returns a negative errno, or BY_KERNEL, unless it succeeds. */
#ifndef PRELOAD_DIRECT_LISTENER_H
#define PRELOAD_DIRECT_LISTENER_H

#include "preload/direct/socket.h"

int listener_start(struct direct_socket *sock, int fd, int backlog);

/* Gives a forked child a listener of its own. Call it with the socket's lock, before any wait. */
void listener_claim(struct direct_socket *listener, int fd);

int listener_accept(struct direct_socket *listener, int fd, struct sockaddr *addr, socklen_t *size,
		    int flags);

/*
 * Call these around a change of credentials, after which the kernel refuses channels that were
 * opened before. Listeners are reopened at once, since a server may go on to forbid itself new
 * threads.
 */
void listeners_suspend(void);
void listeners_resume(void);

#endif
