/* SPDX-License-Identifier: BSD-2-Clause */
#ifndef RSOCKET_POLL_H
#define RSOCKET_POLL_H

#include <poll.h>
#include <stdint.h>

/* poll() on rsockets and ordinary descriptors, until clock_now_ns() reaches the deadline. */
int poll_until(struct pollfd *fds, nfds_t count, int64_t deadline);

#endif
