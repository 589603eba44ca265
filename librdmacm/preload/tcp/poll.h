/* SPDX-License-Identifier: BSD-2-Clause */
/* One TCP socket's part in a poll(): the events to ask the kernel for, and the rings' events. */
#ifndef PRELOAD_TCP_POLL_H
#define PRELOAD_TCP_POLL_H

#include <poll.h>

#include "preload/tcp/socket.h"

struct tcp_poll {
	struct tcp_socket *sock; /* holds a reference; NULL for any other descriptor */
	bool is_sleeper;
	uint8_t diverted;
	short ready;
};

/*
 * Removes the diverted events from `request`, which the caller then passes to the kernel. Unless
 * `wakeup` is negative, a change in the rings signals that wake-up fd.
 */
void tcp_poll_begin(struct tcp_poll *entry, struct pollfd *request, int wakeup);

/*
 * Merges the kernel's events with the rings'. Sets `is_stale` if the socket must be polled again.
 */
short tcp_poll_result(const struct tcp_poll *entry, short kernel_events, bool *is_stale);

void tcp_poll_end(struct tcp_poll *entry);

#endif
