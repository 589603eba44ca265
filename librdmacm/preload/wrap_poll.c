// SPDX-License-Identifier: BSD-2-Clause
/* poll(), select() and their kin. */
#include <rdma/rsocket.h>
#include <stdlib.h>

#include "preload/carrier.h"
#include "util/clock.h"
#include "util/selection.h"

_Noreturn void __chk_fail(void);
API int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t room);
API int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		    const sigset_t *mask, size_t room);

enum {
	ON_STACK = 32
};

/*
 * The requests as rpoll() gets them. The first are in the program's order. A listener that hears
 * both transports adds one at the end, for its kernel socket.
 */
struct shadow {
	struct pollfd *given;
	nfds_t given_count;
	struct pollfd *fds;
	nfds_t count;
	bool *undecided; /* for each given one */
};

static void translate(struct shadow *shadow, nfds_t place, struct conduit *conduit)
{
	const int fd = shadow->given[place].fd;
	enum conduit_state state = conduit->state;

	if (state == LISTENING || state == FORK_SERVER) {
		lock_acquire(&conduit->lock);
		carrier_prepare_wait(conduit, fd);
		lock_release(&conduit->lock);
		state = conduit->state;
	}
	if (state == LISTENING && conduit->hears_tcp)
		shadow->fds[shadow->count++] = shadow->given[place];
	if (state == LISTENING || state == TRYING || state == ON_RDMA)
		shadow->fds[place].fd = conduit->rsocket;
	shadow->undecided[place] = state == TRYING || state == FORK_CLIENT;
}

static void cast_shadow(struct shadow *shadow)
{
	shadow->count = shadow->given_count;
	for (nfds_t place = 0; place < shadow->given_count; place++) {
		struct conduit *conduit = conduit_get(shadow->given[place].fd);

		shadow->fds[place] = shadow->given[place];
		shadow->undecided[place] = false;
		if (conduit) {
			translate(shadow, place, conduit);
			conduit_put(conduit);
		}
	}
}

static bool are_for_program(int fd, short events)
{
	struct conduit *conduit = conduit_get(fd);
	bool wanted;

	if (!conduit)
		return true;
	lock_acquire(&conduit->lock);
	/* If another thread has decided meanwhile, they may be the other transport's. */
	wanted = (conduit->state == TRYING || conduit->state == FORK_CLIENT) &&
		 carrier_screen(conduit, fd, (uint16_t)events);
	lock_release(&conduit->lock);
	conduit_put(conduit);
	return wanted;
}

/* Returns how many are ready, or -EAGAIN if a socket has changed and must be asked again. */
static int copy_back(const struct shadow *shadow)
{
	nfds_t extra = shadow->given_count;
	bool again = false;
	int ready = 0;

	for (nfds_t place = 0; place < shadow->given_count; place++) {
		struct pollfd *given = &shadow->given[place];

		given->revents = shadow->fds[place].revents;
		if (extra < shadow->count && shadow->fds[extra].fd == given->fd)
			given->revents |= shadow->fds[extra++].revents;
		if (given->revents && shadow->undecided[place])
			again |= !are_for_program(given->fd, given->revents);
		ready += given->revents != 0;
	}
	return again ? -EAGAIN : ready;
}

static int await_shadow(struct shadow *shadow, int64_t deadline, const sigset_t *mask)
{
	int ret;

	do {
		struct timespec left;

		cast_shadow(shadow);
		left = clock_timespec(clock_ns_until(deadline));
		if (rppoll(shadow->fds, shadow->count, deadline == NEVER ? NULL : &left, mask) < 0)
			return last_error();
		ret = copy_back(shadow);
	} while (ret == -EAGAIN);
	return ret;
}

static int await_and_free(struct shadow *shadow, int64_t deadline, const sigset_t *mask)
{
	int ret;

	pthread_cleanup_push(free, shadow->fds);
	ret = await_shadow(shadow, deadline, mask);
	pthread_cleanup_pop(1);
	return ret;
}

static int poll_ours(struct pollfd *fds, nfds_t count, int64_t deadline, const sigset_t *mask)
{
	struct pollfd few[2 * ON_STACK];
	bool undecided[ON_STACK];
	struct shadow shadow = { fds, count, few, 0, undecided };

	if (count <= ON_STACK)
		return await_shadow(&shadow, deadline, mask);
	shadow.fds = calloc(count, 2 * sizeof(*fds) + sizeof(bool));
	if (!shadow.fds)
		return -ENOMEM;
	shadow.undecided = (bool *)(shadow.fds + 2 * count);
	return await_and_free(&shadow, deadline, mask);
}

static bool needs_us(int fd)
{
	struct conduit *conduit = object_exists(fd) ? conduit_get(fd) : NULL;
	const bool needed = conduit && conduit->state != ON_KERNEL;

	if (conduit)
		conduit_put(conduit);
	return needed;
}

static bool any_needs_us(const struct pollfd *fds, nfds_t count)
{
	if (object_map.end && fds && count <= FD_MAP_LIMIT)
		for (nfds_t i = 0; i < count; i++)
			if (needs_us(fds[i].fd))
				return true;
	return false;
}

static int64_t deadline_after(const struct timespec *timeout)
{
	return timeout ? clock_ns_after(clock_ns_of(timeout->tv_sec, timeout->tv_nsec)) : NEVER;
}

static int poll_for_program(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	if (!any_needs_us(fds, count))
		return REAL(poll)(fds, count, timeout_ms);
	return (int)ours_or(
		poll_ours(fds, count,
			  timeout_ms < 0 ? NEVER : clock_ns_after(timeout_ms * NS_PER_MS), NULL),
		0);
}

static int ppoll_for_program(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
			     const sigset_t *mask)
{
	if (!any_needs_us(fds, count) || (timeout && !clock_is_duration(timeout)))
		return REAL(ppoll)(fds, count, timeout, mask);
	return (int)ours_or(poll_ours(fds, count, deadline_after(timeout), mask), 0);
}

API int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	if (!object_map.end || CALLED_FROM_WITHIN())
		return REAL(poll)(fds, nfds, timeout);
	return poll_for_program(fds, nfds, timeout);
}

API int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *ss)
{
	if (!object_map.end || CALLED_FROM_WITHIN())
		return REAL(ppoll)(fds, nfds, timeout, ss);
	return ppoll_for_program(fds, nfds, timeout, ss);
}

int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t room)
{
	if (room / sizeof(*fds) < count)
		__chk_fail();
	return CALLED_FROM_WITHIN() ? REAL(poll)(fds, count, timeout)
				    : poll_for_program(fds, count, timeout);
}

int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		const sigset_t *mask, size_t room)
{
	if (room / sizeof(*fds) < count)
		__chk_fail();
	return CALLED_FROM_WITHIN() ? REAL(ppoll)(fds, count, timeout, mask)
				    : ppoll_for_program(fds, count, timeout, mask);
}

API int select(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
	       struct timeval *timeout)
{
	struct selection selection = selection_of(nfds, readfds, writefds, exceptfds, poll_ours);
	const bool ours = selection_has(&selection, needs_us, object_map.end);

	return (int)ours_or(ours ? selection_await_within(&selection, timeout) : BY_KERNEL,
			    REAL(select)(nfds, readfds, writefds, exceptfds, timeout));
}

API int pselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
		const struct timespec *timeout, const sigset_t *sigmask)
{
	struct selection selection = selection_of(nfds, readfds, writefds, exceptfds, poll_ours);
	const bool ours = (!timeout || clock_is_duration(timeout)) &&
			  selection_has(&selection, needs_us, object_map.end);

	selection.mask = sigmask;
	return (int)ours_or(ours ? selection_await(&selection, deadline_after(timeout)) : BY_KERNEL,
			    REAL(pselect)(nfds, readfds, writefds, exceptfds, timeout, sigmask));
}
