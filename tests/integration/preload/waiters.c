// SPDX-License-Identifier: BSD-2-Clause
/* One wait, in the terms of each call that can make it. */
#include <sys/select.h>

#include "sockets.h"

#define SPAN(ms) (&(struct timespec){ (ms) / 1000, (ms) % 1000 * 1000000L })

static int check_request(int ready, const struct pollfd *request)
{
	require(ready < 0 || ready == !!(request->revents & request->events),
		"%d ready, with events %#x", ready, request->revents);
	return ready;
}

static int by_poll(int fd, short event, int timeout_ms, const sigset_t *mask)
{
	struct pollfd request = { fd, event, 0 };

	(void)mask;
	return check_request(poll(&request, 1, timeout_ms), &request);
}

static int by_ppoll(int fd, short event, int timeout_ms, const sigset_t *mask)
{
	struct pollfd request = { fd, event, 0 };

	return check_request(ppoll(&request, 1, SPAN(timeout_ms), mask), &request);
}

static int select_one(int fd, short event, struct timeval *old_limit, const struct timespec *limit,
		      const sigset_t *mask)
{
	fd_set set;
	fd_set *in = event == POLLIN ? &set : NULL;
	fd_set *out = event == POLLOUT ? &set : NULL;
	int ready;

	FD_ZERO(&set);
	FD_SET(fd, &set);
	ready = old_limit ? select(fd + 1, in, out, NULL, old_limit)
			  : pselect(fd + 1, in, out, NULL, limit, mask);
	require(ready < 0 || ready == !!FD_ISSET(fd, &set), "%d ready, but not in the set", ready);
	return ready;
}

static int by_select(int fd, short event, int timeout_ms, const sigset_t *mask)
{
	struct timeval limit = { timeout_ms / 1000, timeout_ms % 1000 * 1000L };

	return select_one(fd, event, &limit, NULL, mask);
}

static int by_pselect(int fd, short event, int timeout_ms, const sigset_t *mask)
{
	return select_one(fd, event, NULL, SPAN(timeout_ms), mask);
}

static int finish_epoll(int set, int ready, const struct epoll_event *got, short event)
{
	const int error = errno;

	require(ready <= 0 || got->events & (uint32_t)event, "events %#x", got->events);
	assert_ok(close(set));
	errno = error;
	return ready;
}

static int by_epoll_wait(int fd, short event, int timeout_ms, const sigset_t *mask)
{
	const int set = new_set_with(fd, (uint32_t)event);
	struct epoll_event got;

	(void)mask;
	return finish_epoll(set, epoll_wait(set, &got, 1, timeout_ms), &got, event);
}

static int by_epoll_pwait(int fd, short event, int timeout_ms, const sigset_t *mask)
{
	const int set = new_set_with(fd, (uint32_t)event);
	struct epoll_event got;

	return finish_epoll(set, epoll_pwait(set, &got, 1, timeout_ms, mask), &got, event);
}

static int by_epoll_pwait2(int fd, short event, int timeout_ms, const sigset_t *mask)
{
	const int set = new_set_with(fd, (uint32_t)event);
	struct epoll_event got;

	return finish_epoll(set, epoll_pwait2(set, &got, 1, SPAN(timeout_ms), mask), &got, event);
}

waiter *const waiters[WAITERS] = {
	by_poll, by_select, by_epoll_wait, by_ppoll, by_pselect, by_epoll_pwait, by_epoll_pwait2,
};
