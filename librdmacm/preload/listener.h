/* SPDX-License-Identifier: BSD-2-Clause */
/* Listening and accepting. Each returns a negative errno, or BY_KERNEL, unless it succeeds. */
#ifndef PRELOAD_LISTENER_H
#define PRELOAD_LISTENER_H

#include "preload/conduit.h"

int listener_start(struct conduit *conduit, int fd, int backlog);

/* Under the lock, before it is waited on. Gives a forked child a listener of its own. */
void listener_claim(struct conduit *listener, int fd);

int listener_accept(struct conduit *listener, int fd, struct sockaddr *addr, socklen_t *size,
		    int flags);

#endif
