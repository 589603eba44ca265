/* SPDX-License-Identifier: BSD-2-Clause */
/* Questions for the kernel's TCP socket, and the few changes that a move makes to it. */
#ifndef PRELOAD_TCP_KERNEL_H
#define PRELOAD_TCP_KERNEL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* An option of type int, or `fallback` if the socket has no such option. */
int kernel_option(int fd, int level, int name, int fallback);
void kernel_set_option(int fd, int level, int name, int value);

/* Which of these poll() events the socket has now, with POLLERR, POLLHUP and POLLNVAL. */
int kernel_events(int fd, short events);

/* Tells one socket from another. 0 if the descriptor is no socket. */
uint64_t kernel_inode(int fd);

enum connect_state {
	CONNECT_PENDING,
	CONNECT_REFUSED,
	CONNECT_OVER, /* with success, or with another error */
};

/* Leaves the socket's error pending. */
enum connect_state kernel_connect_state(int fd);

/* Connected, and shut down by neither end. */
bool kernel_is_established(int fd);

uint32_t kernel_unread(int fd);

/*
 * Whether the kernel has taken exactly this many bytes from its callers, or has given them as many.
 * The connecting end's SYN counts as a sent byte. No call may be under way on that side.
 */
bool kernel_has_sent(int fd, uint64_t bytes);
bool kernel_has_delivered(int fd, uint64_t bytes);

/* Whether RDMA could not follow this option, as it is set now. */
bool kernel_option_needs_tcp(int fd, int level, int name);
bool kernel_options_need_tcp(int fd);

/* Sends what Nagle's algorithm or TCP_CORK is holding back. */
void kernel_push(int fd);

/* A non-blocking send() for which the send buffer is enlarged. Returns a count or a negative errno.
 */
ssize_t kernel_send_urgently(int fd, const void *bytes, size_t size);

/* Sends a reset and drops all unread data. The next call gives an error, not an end of file. */
void kernel_abort(int fd);

#endif
