// SPDX-License-Identifier: BSD-2-Clause
#include "sim/daemon/loop.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/macros.h"
#include "sim/common/sockets.h"

static struct {
	int epoll;
	int spare; /* closed briefly to accept and drop a client when descriptors are exhausted */
	/* Has room for every source, so that no hang-up is left for a later iteration. */
	struct epoll_event *batch;
	size_t room;
	size_t source_count;
	int batch_size;
	struct timer_heap timers;
} loop;

int loop_init(void)
{
	loop.epoll = epoll_create1(EPOLL_CLOEXEC);
	if (loop.epoll < 0)
		return last_error();
	loop.spare = fcntl(loop.epoll, F_DUPFD_CLOEXEC, 0);
	return loop.spare < 0 ? last_error() : 0;
}

static int add(struct source *source, uint32_t events)
{
	struct epoll_event event = { .events = events, .data.ptr = source };

	if (loop.source_count == loop.room) {
		const size_t room = 2 * loop.room + 16;
		struct epoll_event *batch = reallocarray(loop.batch, room, sizeof(*batch));

		if (!batch)
			return -ENOMEM;
		loop.batch = batch;
		loop.room = room;
	}
	if (epoll_ctl(loop.epoll, EPOLL_CTL_ADD, source->fd, &event))
		return last_error();
	loop.source_count++;
	return 0;
}

int loop_add(struct source *source)
{
	return add(source, EPOLLIN);
}

int loop_add_for_hang_up(struct source *source)
{
	return add(source, 0);
}

int loop_await_room(struct source *source, bool awaits_room)
{
	struct epoll_event event = { .events = awaits_room ? EPOLLOUT : EPOLLIN,
				     .data.ptr = source };

	return epoll_ctl(loop.epoll, EPOLL_CTL_MOD, source->fd, &event) ? last_error() : 0;
}

void loop_remove(struct source *source)
{
	for (int i = 0; i < loop.batch_size; i++)
		if (loop.batch[i].data.ptr == source)
			loop.batch[i].data.ptr = NULL;
	if (!epoll_ctl(loop.epoll, EPOLL_CTL_DEL, source->fd, NULL))
		loop.source_count--;
	fd_close(source->fd);
	source->fd = -1;
}

int loop_accept(int listener, int *pid)
{
	const int ret = sim_accept(listener, pid);

	if (ret == -EMFILE || ret == -ENFILE) {
		int fd;

		fd_close(loop.spare);
		fd = sim_accept(listener, NULL);
		if (fd >= 0)
			fd_close(fd);
		loop.spare = fcntl(loop.epoll, F_DUPFD_CLOEXEC, 0);
	}
	return ret;
}

void timer_start_at(struct timer *timer, int64_t due)
{
	timer_heap_add(&loop.timers, timer, due);
}

void timer_start(struct timer *timer, int64_t delay_ns)
{
	timer_start_at(timer, clock_ns_after(delay_ns));
}

void timer_stop(struct timer *timer)
{
	timer_heap_remove(&loop.timers, timer);
}

static void run_timers(void)
{
	struct timer *timer;

	while ((timer = loop.timers.first) && timer->due <= clock_now_ns()) {
		timer_stop(timer);
		timer->expired(timer);
	}
}

static void dispatch(bool hung_up)
{
	for (int i = 0; i < loop.batch_size; i++) {
		struct source *source = loop.batch[i].data.ptr;

		if (source && !!(loop.batch[i].events & (EPOLLHUP | EPOLLERR)) == hung_up) {
			source->ready(source, hung_up);
			run_timers();
		}
	}
}

void loop_run_once(void)
{
	const int timeout = clock_poll_timeout(loop.timers.first ? loop.timers.first->due : NEVER);

	loop.batch_size = epoll_wait(loop.epoll, loop.batch, (int)loop.room, timeout);
	run_timers();
	dispatch(true);
	dispatch(false);
	loop.batch_size = 0;
}
