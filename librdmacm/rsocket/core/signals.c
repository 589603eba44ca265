// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/core/signals.h"

#include "common/clock.h"
#include "common/lock.h"
#include "common/macros.h"
#include "common/preload_hooks.h"

struct held_signals {
	int64_t since; /* 0 while none are held */
	sigset_t mask; /* the program's */
};

static _Thread_local struct held_signals held;

bool wait_needs_to_hold_signals(void)
{
	return !held.since && !preload_is_loaded();
}

void wait_hold_signals(void)
{
	if (!wait_needs_to_hold_signals())
		return;
	signals_block_all_but_faults(&held.mask);
	held.since = clock_now_ns();
}

void wait_release_signals(void)
{
	if (!held.since)
		return;
	held.since = 0;
	pthread_sigmask(SIG_SETMASK, &held.mask, NULL);
}

/* A handler may make calls of its own, or never return, so it finds nothing held. */
static struct held_signals begin_sleep(void)
{
	const struct held_signals own = held;

	held.since = 0;
	return own;
}

static int end_sleep(const struct held_signals *own, int result)
{
	const int ret = result < 0 ? last_error() : result;

	if (own->since)
		held = (struct held_signals){ clock_now_ns(), own->mask };
	return ret;
}

int wait_ppoll(struct pollfd *fds, nfds_t count, int64_t timeout, const sigset_t *mask)
{
	const struct timespec limit = clock_timespec(timeout);
	const struct held_signals own = begin_sleep();

	if (!mask && own.since)
		mask = &own.mask;
	return end_sleep(&own, ppoll(fds, count, timeout == NEVER ? NULL : &limit, mask));
}

int wait_epoll(int fd, struct epoll_event *events, int room, int timeout_ms)
{
	const struct held_signals own = begin_sleep();

	return end_sleep(&own,
			 epoll_pwait(fd, events, room, timeout_ms, own.since ? &own.mask : NULL));
}

bool wait_take_signals(int64_t time)
{
	return held.since && held.since < time && wait_ppoll(NULL, 0, 0, NULL) == -EINTR;
}
