/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef PRELOAD_WRAPPERS_IO_H
#define PRELOAD_WRAPPERS_IO_H

#include <sys/socket.h>

/* These serve TCP and direct sockets. Each returns a count, a negative errno or BY_KERNEL. */
ssize_t socket_receive(int fd, struct msghdr *message, int flags);
ssize_t socket_send(int fd, const struct msghdr *message, int flags);

/* A call that returns a partial count saves its error, or a reset would read as an end of file. */
void socket_defer_error(int fd, int ret);

/* Keeps the sockets that the message passes by SCM_RIGHTS on TCP. */
void prepare_passed_descriptors(const struct msghdr *message);

#endif
