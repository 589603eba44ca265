/* SPDX-License-Identifier: BSD-2-Clause */
/* What one file of wrappers offers to the others. */
#ifndef PRELOAD_WRAPPERS_WRAPPERS_H
#define PRELOAD_WRAPPERS_WRAPPERS_H

#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

/* fd.c */

/* Call before the kernel closes one of the program's descriptors. */
void prepare_to_close(int fd);

/* Closes `fd` as if the program had called close(). */
int close_for_program(int fd);

/* io.c */

/* These serve TCP and direct sockets. Each returns a count, a negative errno or BY_KERNEL. */
ssize_t socket_receive(int fd, struct msghdr *message, int flags);
ssize_t socket_send(int fd, const struct msghdr *message, int flags);

/* A call that returns a partial count saves its error, or a reset would read as an end of file. */
void socket_defer_error(int fd, int ret);

/* Keeps the sockets that the message passes by SCM_RIGHTS on TCP. */
void prepare_passed_descriptors(const struct msghdr *message);

/* malloc.c */

/*
 * Frees memory that libc has allocated. Within this library, free() is bound to the wrapper, which
 * would bypass an allocator in the executable.
 */
void free_as_program(void *memory);

/* poll.c */

/* ppoll() for a caller that is known to be the program. */
int ppoll_for_program(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		      const sigset_t *mask);

/* process.c */

/* Hands every byte that a send has accepted to the kernel or to the peer. */
void prepare_to_exit(void);

/* A seccomp filter may kill the process for a system call that only the preload makes. */
void prepare_for_seccomp(void);

#endif
