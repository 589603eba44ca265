/* SPDX-License-Identifier: BSD-2-Clause */
/* One TCP socket's part in a poll(): what the kernel is asked, and what the rings answer. */
#ifndef PRELOAD_TCP_POLL_H
#define PRELOAD_TCP_POLL_H

#include <poll.h>

#include "preload/tcp/socket.h"

struct tcp_poll {
	struct tcp_socket *sock; /* a reference; NULL for any other descriptor */
	bool is_sleeper;
	uint8_t diverted;
	short ready;
};

/*
 * Takes the diverted events out of `request`, which is then for the kernel. Unless `wakeup` is
 * negative, a change in the rings will signal it.
 */
void tcp_poll_begin(struct tcp_poll *entry, struct pollfd *request, int wakeup);

/* The socket's events, given the kernel's. `is_stale` is set if it has to be asked again. */
short tcp_poll_result(const struct tcp_poll *entry, short kernel_events, bool *is_stale);

void tcp_poll_end(struct tcp_poll *entry);

#endif
