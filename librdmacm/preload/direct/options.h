/* SPDX-License-Identifier: BSD-2-Clause */
/* A direct socket's options. Each returns 0, a negative errno or BY_KERNEL. */
#ifndef PRELOAD_DIRECT_OPTIONS_H
#define PRELOAD_DIRECT_OPTIONS_H

#include "preload/direct/socket.h"

int direct_set_option(struct direct_socket *sock, int fd, int level, int name, const void *value,
		      socklen_t size);
int direct_get_option(struct direct_socket *sock, int fd, int level, int name, void *value,
		      socklen_t *size);

/* Records what the program has set on a kernel socket that only now becomes a direct one. */
int direct_take_options(struct direct_socket *sock, int fd);

/* An option of SOL_RDMA, as a new rsocket would have it. */
int direct_get_rdma_option(const struct direct_socket *sock, int name, void *value,
			   socklen_t *size);

/* After the program has changed O_NONBLOCK. */
void direct_follow_flags(struct direct_socket *sock, int fd);

#endif
