/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/poller.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "common/clock.h"
#include "common/macros.h"
#include "common/preload_hooks.h"
#include "sim/verbs/syscalls.h"

int poller_open(struct poller *poller)
{
	int ret;

	*poller = (struct poller){ fd_hide((int)syscall(SYS_epoll_create1, (long)EPOLL_CLOEXEC)),
				   -1, NEVER };
	if (poller->epoll >= 0)
		poller->timer =
			fd_hide(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
	ret = poller->timer < 0 ? last_error() : poller_add(poller, poller->timer, true);
	if (ret)
		poller_close(poller);
	return ret;
}

void poller_close(struct poller *poller)
{
	raw_close(poller->timer);
	raw_close(poller->epoll);
	poller->timer = -1;
	poller->epoll = -1;
}

static int control(const struct poller *poller, int operation, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.u64 = (uint64_t)fd };

	if (syscall(SYS_epoll_ctl, (long)poller->epoll, (long)operation, (long)fd, &event))
		return last_error();
	return 0;
}

int poller_add(const struct poller *poller, int fd, bool edge_triggered)
{
	return control(poller, EPOLL_CTL_ADD, fd, EPOLLIN | (edge_triggered ? EPOLLET : 0));
}

void poller_discard(const struct poller *poller, int fd)
{
	if (fd >= 0)
		control(poller, EPOLL_CTL_DEL, fd, 0);
	raw_close(fd);
}

void poller_wake_by(struct poller *poller, int64_t time)
{
	if (time >= poller->deadline)
		return;
	poller->deadline = time;
	/* An expiry of zero would disarm the timerfd. */
	timerfd_settime(poller->timer, TFD_TIMER_ABSTIME,
			&(struct itimerspec){ .it_value = clock_timespec(time ? time : 1) }, NULL);
}

void poller_clear_deadline(struct poller *poller)
{
	poller->deadline = NEVER;
}

int poller_wait(const struct poller *poller, bool blocks, int ready[MAX_READY])
{
	struct epoll_event events[MAX_READY];
	const int count = (int)syscall(SYS_epoll_pwait, (long)poller->epoll, events,
				       (long)MAX_READY, blocks ? -1L : 0L, NULL, 0L);

	if (count < 0)
		return errno == EINTR ? 0 : last_error();
	for (int i = 0; i < count; i++)
		ready[i] = (int)events[i].data.u64;
	return count;
}
