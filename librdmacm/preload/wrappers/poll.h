/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef PRELOAD_WRAPPERS_POLL_H
#define PRELOAD_WRAPPERS_POLL_H

#include <poll.h>
#include <signal.h>

/* ppoll() for a caller that is known to be the program. */
int ppoll_for_program(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		      const sigset_t *mask);

#endif
