/* SPDX-License-Identifier: BSD-2-Clause */
#include "sim/verbs/poller.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "common/clock.h"
#include "common/macros.h"
#include "common/preload_hooks.h"
#include "sim/verbs/syscalls.h"

int sleep_set_open(struct sleep_set *set)
{
	int ret;

	*set = (struct sleep_set){ fd_hide((int)syscall(SYS_epoll_create1, (long)EPOLL_CLOEXEC)),
				   -1, NEVER };
	if (set->epoll >= 0)
		set->timer = fd_hide(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
	ret = set->timer < 0 ? last_error() : sleep_set_add(set, set->timer, true);
	if (ret)
		sleep_set_close(set);
	return ret;
}

void sleep_set_close(struct sleep_set *set)
{
	kernel_close(set->timer);
	kernel_close(set->epoll);
	set->timer = -1;
	set->epoll = -1;
}

static int control(const struct sleep_set *set, int operation, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.u64 = (uint64_t)fd };

	if (syscall(SYS_epoll_ctl, (long)set->epoll, (long)operation, (long)fd, &event))
		return last_error();
	return 0;
}

int sleep_set_add(const struct sleep_set *set, int fd, bool once)
{
	return control(set, EPOLL_CTL_ADD, fd, EPOLLIN | (once ? EPOLLET : 0));
}

void sleep_set_discard(const struct sleep_set *set, int fd)
{
	if (fd >= 0)
		control(set, EPOLL_CTL_DEL, fd, 0);
	kernel_close(fd);
}

void sleep_set_wake_by(struct sleep_set *set, int64_t time)
{
	if (time >= set->alarm)
		return;
	set->alarm = time;
	/* A time of zero would turn it off. */
	timerfd_settime(set->timer, TFD_TIMER_ABSTIME,
			&(struct itimerspec){ .it_value = clock_timespec(time ? time : 1) }, NULL);
}

void sleep_set_clear_alarm(struct sleep_set *set)
{
	set->alarm = NEVER;
}

int sleep_set_wait(const struct sleep_set *set, bool blocks, int ready[MAX_READY])
{
	struct epoll_event events[MAX_READY];
	const int count = (int)syscall(SYS_epoll_pwait, (long)set->epoll, events, (long)MAX_READY,
				       blocks ? -1L : 0L, NULL, 0L);

	if (count < 0)
		return errno == EINTR ? 0 : last_error();
	for (int i = 0; i < count; i++)
		ready[i] = (int)events[i].data.u64;
	return count;
}
