/* SPDX-License-Identifier: BSD-2-Clause */
/* Sending and receiving on a direct socket. Each returns a count, a negative errno or BY_KERNEL. */
#ifndef PRELOAD_DIRECT_IO_H
#define PRELOAD_DIRECT_IO_H

#include "preload/direct/socket.h"

ssize_t direct_receive(struct direct_socket *sock, int fd, struct msghdr *message, int flags);
ssize_t direct_send(struct direct_socket *sock, int fd, const struct msghdr *message, int flags);

/* As FIONREAD. */
ssize_t direct_count_unread(struct direct_socket *sock, int fd);

/* As shutdown(). */
int direct_shut_down(struct direct_socket *sock, int fd, int how);

#endif
