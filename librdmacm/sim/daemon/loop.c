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
	int spare; /* given up for a moment to turn a caller away */
	/* Has room for every source, so that no hang-up is left for a later turn. */
	struct epoll_event *batch;
	size_t room;
	size_t source_count;
	int batch_size;
	/* A binary heap, by due time and then by order. */
	struct timer **timers;
	size_t timer_count;
	size_t timer_room;
	uint64_t last_order;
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

static bool is_sooner(const struct timer *a, const struct timer *b)
{
	return a->due != b->due ? a->due < b->due : a->order < b->order;
}

static void place(struct timer *timer, size_t slot)
{
	loop.timers[slot] = timer;
	timer->slot = slot;
}

/* Moves a timer from a vacant slot to where it belongs. */
static void settle(struct timer *timer, size_t slot)
{
	for (; slot && is_sooner(timer, loop.timers[(slot - 1) / 2]); slot = (slot - 1) / 2)
		place(loop.timers[(slot - 1) / 2], slot);
	for (size_t child; (child = 2 * slot + 1) < loop.timer_count; slot = child) {
		if (child + 1 < loop.timer_count &&
		    is_sooner(loop.timers[child + 1], loop.timers[child]))
			child++;
		if (!is_sooner(loop.timers[child], timer))
			break;
		place(loop.timers[child], slot);
	}
	place(timer, slot);
}

void timer_stop(struct timer *timer)
{
	if (!timer->order)
		return;
	timer->order = 0;
	if (timer->slot != --loop.timer_count)
		settle(loop.timers[loop.timer_count], timer->slot);
}

int timer_start(struct timer *timer, int64_t delay_ns)
{
	timer_stop(timer);
	if (loop.timer_count == loop.timer_room) {
		const size_t room = 2 * loop.timer_room + 16;
		struct timer **timers = reallocarray(loop.timers, room, sizeof(struct timer *));

		if (!timers)
			return -ENOMEM;
		loop.timers = timers;
		loop.timer_room = room;
	}
	timer->due = clock_now_ns() + delay_ns;
	timer->order = ++loop.last_order;
	settle(timer, loop.timer_count++);
	return 0;
}

static void run_timers(void)
{
	while (loop.timer_count && loop.timers[0]->due <= clock_now_ns()) {
		struct timer *timer = loop.timers[0];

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
	const int timeout = loop.timer_count ? clock_poll_timeout(loop.timers[0]->due) : -1;

	loop.batch_size = epoll_wait(loop.epoll, loop.batch, (int)loop.room, timeout);
	run_timers();
	dispatch(true);
	dispatch(false);
	loop.batch_size = 0;
}
