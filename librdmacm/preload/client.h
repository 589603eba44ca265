/* SPDX-License-Identifier: BSD-2-Clause */
/* Connecting by RDMA, and falling back to TCP. */
#ifndef PRELOAD_CLIENT_H
#define PRELOAD_CLIENT_H

#include "preload/conduit.h"

/* 0, a negative errno or BY_KERNEL. */
int client_connect(struct conduit *conduit, int fd, const struct sockaddr *addr, socklen_t size);

/* Under the lock, for one that is TRYING: acts on the outcome if there is one. Does not wait. */
void client_settle(struct conduit *conduit, int fd);

/* Keeps a datagram socket that talks to a name server on UDP. True if it is the kernel's. */
bool client_spare_dns(struct conduit *conduit, int fd, const struct sockaddr *addr, socklen_t size);

#endif
