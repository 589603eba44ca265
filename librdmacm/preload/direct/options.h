/* SPDX-License-Identifier: BSD-2-Clause */
/* A direct socket's options. Each returns 0, a negative errno or BY_KERNEL. */
#ifndef PRELOAD_DIRECT_OPTIONS_H
#define PRELOAD_DIRECT_OPTIONS_H

#include "preload/direct/socket.h"

int direct_set_option(struct direct_socket *sock, int fd, int level, int name, const void *value,
		      socklen_t size);
int direct_get_option(struct direct_socket *sock, int fd, int level, int name, void *value,
		      socklen_t *size);

/* Records the options that the program set on a TCP socket before it became a direct socket. */
int direct_take_options(struct direct_socket *sock, int fd);

/* Gets a SOL_RDMA option's value as a new rsocket would have it. */
int direct_get_rdma_option(const struct direct_socket *sock, int name, void *value,
			   socklen_t *size);

/* Copies O_NONBLOCK to the rsocket after the program has changed it. */
void direct_follow_flags(struct direct_socket *sock, int fd);

#endif
