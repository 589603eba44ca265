/* SPDX-License-Identifier: BSD-2-Clause */
/* Listening and accepting. Each returns a negative errno, or BY_KERNEL, unless it succeeds. */
#ifndef PRELOAD_DIRECT_LISTENER_H
#define PRELOAD_DIRECT_LISTENER_H

#include "preload/direct/socket.h"

int listener_start(struct direct_socket *sock, int fd, int backlog);

/* Under the lock, before it is waited on. Gives a forked child a listener of its own. */
void listener_claim(struct direct_socket *listener, int fd);

int listener_accept(struct direct_socket *listener, int fd, struct sockaddr *addr, socklen_t *size,
		    int flags);

/*
 * Around a change of credentials, after which the kernel refuses the channels that were opened
 * before. Listeners are opened again at once, since a server may go on to forbid itself new
 * threads.
 */
void listeners_suspend(void);
void listeners_resume(void);

#endif
