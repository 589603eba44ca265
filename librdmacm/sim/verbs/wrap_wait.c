/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * What wrap_poll.c does for poll(), for ppoll(), select() and epoll_wait(). Each first sleeps in
 * ppoll() with the doorbell, and after one wake-up makes the real call for the time that is left.
 */
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>

#include "common/clock.h"
#include "sim/libc/wrappers.h"
#include "sim/verbs/objects.h"
#include "sim/verbs/wrap_poll.h"

enum {
	NOTED_SETS = 4096
};

DECLARE_NEXT(epoll_ctl)
DECLARE_NEXT(epoll_pwait)
DECLARE_NEXT(epoll_wait)
DECLARE_NEXT(ppoll)
DECLARE_NEXT(pselect)
DECLARE_NEXT(select)

/* The channel that was last added to each epoll set, plus 1. A stale entry only costs time. */
static atomic_int set_channels[NOTED_SETS];

/* `fds` has room for one more entry. False, with errno set, if a signal has ended the wait. */
static bool sleep_once(int channel, struct pollfd *fds, nfds_t count, int64_t deadline,
		       const sigset_t *mask)
{
	const struct timespec left = clock_timespec(clock_ns_until(deadline));
	const int error = errno;
	const int doorbell = poll_begin(channel);
	int ready = 0;

	if (doorbell >= 0) {
		fds[count] = (struct pollfd){ doorbell, POLLIN, 0 };
		pthread_cleanup_push(poll_abandon, NULL);
		ready = NEXT(ppoll)(fds, count + 1, deadline == NEVER ? NULL : &left, mask);
		pthread_cleanup_pop(0);
		poll_end(ready > 0 && fds[count].revents);
	}
	if (ready < 0 && errno == EINTR)
		return false;
	errno = error;
	return true;
}

static bool sleeps(const struct timespec *timeout)
{
	return !timeout || (clock_is_duration(timeout) && (timeout->tv_sec || timeout->tv_nsec));
}

static int64_t deadline_of(const struct timespec *timeout)
{
	return timeout ? clock_ns_after(clock_ns_of(timeout->tv_sec, timeout->tv_nsec)) : NEVER;
}

/* Returns what is left of `timeout`, which may be `left` itself. */
static const struct timespec *time_left(const struct timespec *timeout, int64_t deadline,
					struct timespec *left)
{
	if (deadline == NEVER)
		return timeout;
	*left = clock_timespec(clock_ns_until(deadline));
	return left;
}

static int wrap_ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		      const sigset_t *mask)
{
	const int channel = poll_first_channel(fds, count);
	struct pollfd all[MAX_POLLED + 1];
	struct timespec left;
	int64_t deadline;

	if (channel < 0 || !sleeps(timeout))
		return NEXT(ppoll)(fds, count, timeout, mask);
	deadline = deadline_of(timeout);
	memcpy(all, fds, count * sizeof(*fds));
	if (!sleep_once(channel, all, count, deadline, mask))
		return -1;
	return NEXT(ppoll)(fds, count, time_left(timeout, deadline, &left), mask);
}

API int ppoll(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
	      const sigset_t *mask)
{
	return wrap_ppoll(fds, count, timeout, mask);
}

#ifdef __GLIBC__
/* What _FORTIFY_SOURCE turns ppoll() into. glibc's own reports the overflow. */
API int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		    const sigset_t *mask, size_t size);

DECLARE_NEXT(__ppoll_chk)

int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		const sigset_t *mask, size_t size)
{
	if (size / sizeof(*fds) < count)
		return NEXT(__ppoll_chk)(fds, count, timeout, mask, size);
	return wrap_ppoll(fds, count, timeout, mask);
}
#endif

struct selection {
	struct pollfd fds[MAX_POLLED + 1];
	nfds_t count;
};

/* Lists the sets' descriptors. Returns a completion channel among them, or -1. */
static int list_sets(struct selection *list, int limit, const fd_set *reads, const fd_set *writes,
		     const fd_set *exceptions)
{
	list->count = 0;
	if (!poll_has_had_channel() || !reads || limit > FD_SETSIZE)
		return -1;
	for (int fd = 0; fd < limit; fd++) {
		const int events = (FD_ISSET(fd, reads) ? POLLIN : 0) |
				   (writes && FD_ISSET(fd, writes) ? POLLOUT : 0) |
				   (exceptions && FD_ISSET(fd, exceptions) ? POLLPRI : 0);

		if (events && list->count == MAX_POLLED)
			return -1;
		if (events)
			list->fds[list->count++] = (struct pollfd){ fd, (short)events, 0 };
	}
	return poll_first_channel(list->fds, list->count);
}

API int pselect(int limit, fd_set *reads, fd_set *writes, fd_set *exceptions,
		const struct timespec *timeout, const sigset_t *mask)
{
	struct selection list;
	const int channel = list_sets(&list, limit, reads, writes, exceptions);
	struct timespec left;

	if (channel >= 0 && sleeps(timeout)) {
		const int64_t deadline = deadline_of(timeout);

		if (!sleep_once(channel, list.fds, list.count, deadline, mask))
			return -1;
		timeout = time_left(timeout, deadline, &left);
	}
	return NEXT(pselect)(limit, reads, writes, exceptions, timeout, mask);
}

/* Linux's select() leaves the remaining time in `timeout`, also after a signal. */
API int select(int limit, fd_set *reads, fd_set *writes, fd_set *exceptions,
	       struct timeval *timeout)
{
	struct selection list;
	const int channel = list_sets(&list, limit, reads, writes, exceptions);
	struct timespec left;
	int64_t deadline = NEVER;
	bool goes_on;

	if (channel < 0 || (timeout && (!timerisset(timeout) || timeout->tv_sec < 0 ||
					(unsigned long)timeout->tv_usec >= NS_PER_S / NS_PER_US)))
		return NEXT(select)(limit, reads, writes, exceptions, timeout);
	if (timeout)
		deadline =
			clock_ns_after(clock_ns_of(timeout->tv_sec, timeout->tv_usec * NS_PER_US));
	goes_on = sleep_once(channel, list.fds, list.count, deadline, NULL);
	if (timeout && time_left(NULL, deadline, &left))
		TIMESPEC_TO_TIMEVAL(timeout, &left);
	return goes_on ? NEXT(select)(limit, reads, writes, exceptions, timeout) : -1;
}

API int epoll_ctl(int set, int operation, int fd, struct epoll_event *event)
{
	const int ret = NEXT(epoll_ctl)(set, operation, fd, event);

	if (ret || (unsigned int)set >= NOTED_SETS)
		return ret;
	if (operation != EPOLL_CTL_DEL && poll_find_channel(fd))
		set_channels[set] = fd + 1;
	else if (set_channels[set] == fd + 1)
		set_channels[set] = 0;
	return 0;
}

/* Reduces the time-out by the time slept. False as for sleep_once(). */
static bool sleep_on_set(int set, int room, int *timeout_ms, const sigset_t *mask)
{
	const int channel = (unsigned int)set < NOTED_SETS ? set_channels[set] - 1 : -1;
	struct pollfd fds[2] = { { set, POLLIN, 0 } };
	int64_t deadline;

	if (!*timeout_ms || room <= 0 || !poll_find_channel(channel))
		return true;
	deadline = *timeout_ms < 0 ? NEVER : clock_ns_after(*timeout_ms * NS_PER_MS);
	if (!sleep_once(channel, fds, 1, deadline, mask))
		return false;
	*timeout_ms = clock_poll_timeout(deadline);
	return true;
}

API int epoll_wait(int set, struct epoll_event *events, int room, int timeout_ms)
{
	if (!sleep_on_set(set, room, &timeout_ms, NULL))
		return -1;
	return NEXT(epoll_wait)(set, events, room, timeout_ms);
}

API int epoll_pwait(int set, struct epoll_event *events, int room, int timeout_ms,
		    const sigset_t *mask)
{
	if (!sleep_on_set(set, room, &timeout_ms, mask))
		return -1;
	return NEXT(epoll_pwait)(set, events, room, timeout_ms, mask);
}
