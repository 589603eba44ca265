/* SPDX-License-Identifier: BSD-2-Clause */
/* Queries of the kernel's TCP socket, and the few changes that a move makes to it. */
#ifndef PRELOAD_TCP_KERNEL_H
#define PRELOAD_TCP_KERNEL_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns an option of type int, or `fallback` if the socket has no such option. */
int kernel_option(int fd, int level, int name, int fallback);
void kernel_set_option(int fd, int level, int name, int value);

/* Returns which of `events` the socket has now, plus POLLERR, POLLHUP and POLLNVAL. */
int kernel_events(int fd, short events);

/* Returns the inode number, which identifies the socket, or 0 if `fd` is not a socket. */
uint64_t kernel_inode(int fd);

enum connect_state {
	CONNECT_PENDING,
	CONNECT_REFUSED,
	CONNECT_OVER, /* connected, or failed with another error */
};

/* Unlike SO_ERROR, this leaves the socket's error pending. */
enum connect_state kernel_connect_state(int fd);

/* True if the socket is connected, and neither end has shut it down. */
bool kernel_is_established(int fd);

uint32_t kernel_unread(int fd);

/*
 * True if the kernel has accepted exactly `bytes` from senders, or has delivered exactly `bytes` to
 * receivers. The connecting end's SYN counts as a sent byte. No call may be under way in that
 * direction.
 */
bool kernel_has_sent(int fd, uint64_t bytes);
bool kernel_has_delivered(int fd, uint64_t bytes);

/* As kernel_has_sent(), but cheaper, and false unless the peer has acknowledged every byte. */
bool kernel_is_idle_after(int fd, uint64_t bytes);

/* True if the option's current value works only on TCP. */
bool kernel_option_needs_tcp(int fd, int level, int name);
bool kernel_options_need_tcp(int fd);

/* Sends what Nagle's algorithm or TCP_CORK is holding back. */
void kernel_push(int fd);

/* A non-blocking send() with a temporarily enlarged buffer. Returns a count or a negative errno. */
ssize_t kernel_send_urgently(int fd, const void *bytes, size_t size);

/* Sends a reset and drops all unread data. The next call gives an error, not an end of file. */
void kernel_abort(int fd);

#endif
