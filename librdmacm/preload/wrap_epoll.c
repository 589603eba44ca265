// SPDX-License-Identifier: BSD-2-Clause
/* The epoll calls. See mirror.h and member.h. */
#include <rdma/rsocket.h>
#include <sys/param.h>

#include "preload/carrier.h"
#include "preload/member.h"
#include "preload/mirror.h"
#include "util/clock.h"

/* Its number may have been closed past this library. */
static int note_new_set(int fd)
{
	if (object_exists(fd))
		object_set(fd, NULL);
	return fd;
}

API int epoll_create(int size)
{
	return note_new_set(REAL(epoll_create)(size));
}

API int epoll_create1(int flags)
{
	return note_new_set(REAL(epoll_create1)(flags));
}

static int control(struct conduit *conduit, int epoll_fd, int operation, int fd,
		   const struct epoll_event *event)
{
	int ret = BY_KERNEL;

	lock_acquire(&conduit->lock);
	if (operation == EPOLL_CTL_ADD)
		carrier_prepare_wait(conduit, fd);
	if (conduit->state != ON_KERNEL)
		ret = member_control(conduit, epoll_fd, operation, fd, event);
	lock_release(&conduit->lock);
	return ret;
}

static int control_ours(int epoll_fd, int operation, int fd, const struct epoll_event *event)
{
	return (int)with_conduit(fd, conduit, control(conduit, epoll_fd, operation, fd, event));
}

API int epoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
	const bool ours = object_exists(fd) && !CALLED_FROM_WITHIN();

	return (int)ours_or(ours ? control_ours(epfd, op, fd, event) : BY_KERNEL,
			    REAL(epoll_ctl)(epfd, op, fd, event));
}

/* Gives a mirror's event the program's data. False if the program is not to see it. */
static bool translate(int mirror, struct epoll_event *event)
{
	const int fd = (int)event->data.u64;
	struct conduit *conduit = conduit_get(fd);
	const struct member *member = NULL;

	if (!conduit)
		return false;
	lock_acquire(&conduit->lock);
	if (carrier_screen(conduit, fd, event->events))
		member = member_in_mirror(conduit, mirror, fd);
	if (member)
		event->data = member->event.data;
	lock_release(&conduit->lock);
	conduit_put(conduit);
	return member;
}

static int read_mirror(int mirror, struct epoll_event *events, int room)
{
	const int found = repoll_wait(mirror, events, room, 0);
	int count = 0;

	if (found < 0)
		return refuse(NULL, errno,
			      "preload: this epoll set's rsockets are another process's");
	for (int i = 0; i < found; i++)
		if (translate(mirror, &events[i]))
			events[count++] = events[i];
	return count;
}

/* Replaces each mirror among the kernel's events by its own. Returns how many there are then. */
static int expand(struct epoll_event *events, int count, int room)
{
	const int state = cancel_disable();
	int ret = 0;

	for (int i = count - 1; i >= 0 && ret >= 0; i--) {
		const int mirror = mirror_of_key(events[i].data.u64);

		if (mirror < 0)
			continue;
		events[i] = events[--count];
		ret = read_mirror(mirror, events + count, room - count);
		count += MAX(ret, 0);
	}
	cancel_restore(state);
	return count || ret >= 0 ? count : ret;
}

struct waiting {
	int epoll_fd;
	struct epoll_event *events;
	int room;
	const sigset_t *mask;
	int64_t timeout;
	int64_t deadline; /* 0 if no mirror existed when the wait began */
};

static struct waiting start_waiting(int epoll_fd, struct epoll_event *events, int room,
				    const sigset_t *mask, int64_t timeout)
{
	const int64_t deadline = timeout && mirrors_exist ? clock_ns_after(timeout) : 0;

	return (struct waiting){ epoll_fd, events, room, mask, timeout, deadline };
}

/* `count` is what the real call has returned. A mirror that has nothing to show is no result. */
static int finish_waiting(struct waiting *waiting, int count)
{
	/* A socket that has just changed its transport is ready only on the next try. */
	int late = 0;

	while (count > 0 && mirrors_exist) {
		int64_t left;

		count = expand(waiting->events, count, waiting->room);
		if (count || late == 2)
			return count < 0 ? api_errno(count) : count;
		if (!waiting->deadline)
			waiting->deadline = clock_ns_after(waiting->timeout);
		left = clock_ns_until(waiting->deadline);
		late += !left;
		count = REAL(epoll_pwait)(
			waiting->epoll_fd, waiting->events, waiting->room,
			left == NEVER ? -1 : (int)MIN(howmany(left, NS_PER_MS), INT_MAX),
			waiting->mask);
	}
	return count;
}

static int64_t ns_of_ms(int ms)
{
	return ms < 0 ? NEVER : ms * NS_PER_MS;
}

API int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
	struct waiting waiting;

	if (CALLED_FROM_WITHIN())
		return REAL(epoll_wait)(epfd, events, maxevents, timeout);
	waiting = start_waiting(epfd, events, maxevents, NULL, ns_of_ms(timeout));
	return finish_waiting(&waiting, REAL(epoll_wait)(epfd, events, maxevents, timeout));
}

API int epoll_pwait(int epfd, struct epoll_event *events, int maxevents, int timeout,
		    const sigset_t *ss)
{
	struct waiting waiting = start_waiting(epfd, events, maxevents, ss, ns_of_ms(timeout));

	return finish_waiting(&waiting, REAL(epoll_pwait)(epfd, events, maxevents, timeout, ss));
}

API int epoll_pwait2(int epfd, struct epoll_event *events, int maxevents,
		     const struct timespec *timeout, const sigset_t *ss)
{
	const bool limited = timeout && clock_is_duration(timeout);
	struct waiting waiting =
		start_waiting(epfd, events, maxevents, ss,
			      limited ? clock_ns_of(timeout->tv_sec, timeout->tv_nsec) : NEVER);

	return finish_waiting(&waiting, REAL(epoll_pwait2)(epfd, events, maxevents, timeout, ss));
}
