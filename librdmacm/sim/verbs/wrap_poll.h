/* SPDX-License-Identifier: BSD-2-Clause */
/* What the wrappers of poll() and of the other waits share. */
#ifndef SIM_VERBS_WRAP_POLL_H
#define SIM_VERBS_WRAP_POLL_H

#include <poll.h>
#include <stdbool.h>

/* A wait for more descriptors leaves the work to the engine thread. */
enum {
	MAX_POLLED = 64
};

/* The first completion channel whose input is awaited, or -1. */
int poll_first_channel(const struct pollfd *fds, nfds_t count);

/* As waiter_begin_poll() and waiter_end_poll(), for a caller without the verbs lock. */
int poll_begin(int channel_fd);
int poll_end(bool was_woken);

/* The cancellation handler for the time between those two. */
void poll_abandon(void *unused);

#endif
