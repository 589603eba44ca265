/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Sending and receiving on a TCP socket, by whichever transport has that direction at the moment.
 * Each returns a count, a negative errno, or BY_KERNEL.
 */
#ifndef PRELOAD_TCP_IO_H
#define PRELOAD_TCP_IO_H

#include <sys/socket.h>

#include "preload/tcp/call.h"

ssize_t tcp_receive(struct tcp_call *call, struct msghdr *message, int flags);
ssize_t tcp_send(struct tcp_call *call, const struct msghdr *message, int flags);

/*
 * As sendfile(), but may shorten `size` to one piece. After BY_KERNEL the caller must copy the
 * data.
 */
ssize_t tcp_send_file(struct tcp_call *call, int file, off64_t *position, size_t *size);

/* Saves the error that ended a partial transfer for the next call, as TCP does. */
void tcp_defer_error(struct tcp_socket *sock, int ret);

/* As FIONREAD. */
ssize_t tcp_count_unread(struct tcp_call *call);

#endif
