// SPDX-License-Identifier: BSD-2-Clause
/*
 * Debian's rping, udaddy, ucmatose, mckey and cmtime share code with its rsocket programs, and do
 * not load without this symbol.
 */
#include <poll.h>

#include "util/api.h"

API int rpoll(struct pollfd *fds, nfds_t count, int timeout_ms);

/* The library makes no rsockets, so every descriptor is an ordinary one. */
int rpoll(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	return poll(fds, count, timeout_ms);
}
