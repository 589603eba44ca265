// SPDX-License-Identifier: BSD-2-Clause
/* poll(), select() and their variants. */
#include "preload/wrappers/wrappers.h"

#include <sys/param.h>

#include "common/cleanup.h"
#include "common/clock.h"
#include "common/selection.h"
#include "preload/base/caller.h"
#include "preload/base/handlers.h"
#include "preload/base/heap.h"
#include "preload/base/real.h"
#include "preload/direct/wait.h"
#include "preload/tcp/busy_poll.h"
#include "preload/tcp/call.h"
#include "preload/tcp/poll.h"
#include "preload/tcp/tracking.h"
#include "preload/tcp/wakeup.h"
#include "preload/wrappers/conversion.h"

API int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t room);
API int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		    const sigset_t *mask, size_t room);

enum {
	ON_STACK = 32
};

/* The result of one pass over the descriptors. */
struct findings {
	bool has_ready;
	bool has_diverted;
	bool has_direct;
	bool has_kernel;
};

struct polling {
	struct pollfd *given;
	nfds_t count;
	const sigset_t *mask;
	struct pollfd *requests; /* passed to the kernel, with room for the wake-up fd */
	struct tcp_poll *entries;
	nfds_t begun;
	int wakeup; /* the index of the borrowed wake-up fd, or negative */
	void *allocated;
};

static struct findings begin_entries(struct polling *polling)
{
	struct findings found = { 0 };

	for (; polling->begun < polling->count; polling->begun++) {
		struct pollfd *request = &polling->requests[polling->begun];
		struct tcp_poll *entry = &polling->entries[polling->begun];

		*request = polling->given[polling->begun];
		request->revents = 0;
		tcp_poll_begin(entry, request, polling->wakeup);
		/* Block signals once for the whole pass, rather than at each socket's lock. */
		if (entry->diverted && !found.has_diverted)
			signals_hold();
		found.has_ready |= entry->ready != 0;
		found.has_diverted |= entry->diverted != 0;
		found.has_direct |= !entry->sock && direct_needs_rpoll(request->fd);
		found.has_kernel |= request->fd >= 0;
	}
	if (found.has_diverted)
		signals_release();
	return found;
}

static void end_entries(struct polling *polling)
{
	while (polling->begun)
		tcp_poll_end(&polling->entries[--polling->begun]);
}

static int ask_kernel(struct polling *polling, struct findings found, int64_t deadline)
{
	const sigset_t *mask = found.has_ready ? NULL : polling->mask;
	struct pollfd *last = &polling->requests[polling->count];
	const nfds_t count = polling->count + (polling->wakeup >= 0);
	struct timespec left;
	int ret;

	if (!found.has_kernel && !deadline && !mask)
		return 0;
	*last = (struct pollfd){ polling->wakeup < 0 ? -1 : wakeup_fd(polling->wakeup), POLLIN, 0 };
	interruption_arm(&last->fd);
	if (interruption_ends_call(false))
		deadline = 0;
	left = clock_timespec(deadline ? clock_ns_until(deadline) : 0);
	if (found.has_direct)
		ret = direct_poll(polling->requests, count, deadline, mask);
	else
		ret = (int)negative_errno(REAL(ppoll)(polling->requests, count,
						      deadline == NEVER ? NULL : &left, mask));
	interruption_arm(NULL);
	if (last->revents & POLLIN)
		wakeup_clear(polling->wakeup);
	/* poll() reports a signal only if nothing is ready. */
	return ret == -EINTR && found.has_ready ? 0 : ret;
}

/* Returns how many are ready. Sets `is_stale` if a socket must be polled again. */
static int store_results(const struct polling *polling, bool *is_stale)
{
	int ready = 0;

	for (nfds_t i = 0; i < polling->count; i++) {
		const struct tcp_poll *entry = &polling->entries[i];
		struct pollfd *given = &polling->given[i];

		given->revents = polling->requests[i].revents;
		if (entry->sock)
			given->revents = tcp_poll_result(entry, given->revents, is_stale);
		if (entry->sock && given->revents && entry->sock->is_connecting &&
		    convert_if_refused(given->fd)) {
			given->revents = 0;
			*is_stale = true;
		}
		ready += given->revents != 0;
	}
	return ready;
}

/* Without a wake-up fd the thread can sleep only on kernel sockets, so moved ones return to TCP. */
static void return_diverted(const struct polling *polling)
{
	for (nfds_t i = 0; i < polling->count; i++) {
		struct tcp_socket *sock = tcp_socket_get(polling->given[i].fd);

		if (!sock)
			continue;
		if (sock->diverted)
			tcp_return(sock, polling->given[i].fd, "poll() has no wake-up descriptor");
		object_put(&sock->object);
	}
}

/* Moved sockets are polled for a moment before the thread sleeps, as rsockets are. */
static void prepare_to_sleep(struct polling *polling, int64_t *spin_until)
{
	if (busy_poll_continues(spin_until))
		return;
	polling->wakeup = wakeup_borrow();
	if (polling->wakeup < 0)
		return_diverted(polling);
}

static int await_any(struct polling *polling, int64_t deadline)
{
	int64_t spin_until = 0;

	for (;;) {
		const struct findings found = begin_entries(polling);
		const bool can_sleep = !found.has_diverted || polling->wakeup >= 0;
		int ret = ask_kernel(polling, found, can_sleep && !found.has_ready ? deadline : 0);
		bool is_stale = ret > 0;

		if (ret >= 0)
			ret = store_results(polling, &is_stale);
		end_entries(polling);
		if (found.has_ready && spin_until)
			busy_poll_note_ready();
		if (ret || (!is_stale && !clock_ns_until(deadline)))
			return ret;
		if (!is_stale && interruption_ends_call(false))
			return -EINTR;
		if (!can_sleep)
			prepare_to_sleep(polling, &spin_until);
	}
}

static void finish(void *argument)
{
	struct polling *polling = argument;

	interruption_arm(NULL);
	end_entries(polling);
	if (polling->wakeup >= 0)
		wakeup_give_back(polling->wakeup);
	heap_free(polling->allocated);
}

static int poll_until(struct pollfd *fds, nfds_t count, int64_t deadline, const sigset_t *mask)
{
	struct pollfd requests[ON_STACK + 1];
	struct tcp_poll entries[ON_STACK];
	struct polling polling = { fds, count, mask, requests, entries, .wakeup = -1 };
	const int error = errno;
	struct cleanup cleanup;
	int ret;

	if (count > ON_STACK) {
		polling.allocated =
			heap_alloc_array(count + 1, sizeof(*entries) + sizeof(*requests));
		if (!polling.allocated)
			return -ENOMEM;
		polling.entries = polling.allocated;
		polling.requests = (void *)(polling.entries + count);
	}
	interruption_clear();
	cleanup_push(&cleanup, finish, &polling);
	ret = await_any(&polling, deadline);
	cleanup_run(&cleanup);
	errno = error;
	return ret;
}

static bool needs_preload(int fd)
{
	struct tcp_socket *sock = tcp_socket_get(fd);
	bool needed;

	if (!sock)
		return direct_needs_rpoll(fd);
	needed = sock->role != ROLE_LISTENER && !tcp_socket_is_left_to_kernel(sock);
	object_put(&sock->object);
	return needed;
}

static bool any_needs_preload(const struct pollfd *fds, nfds_t count)
{
	if (fds && count <= FD_MAP_LIMIT)
		for (nfds_t i = 0; i < count; i++)
			if (object_exists(fds[i].fd) && needs_preload(fds[i].fd))
				return true;
	return false;
}

static int64_t deadline_after(const struct timespec *timeout)
{
	return timeout ? clock_ns_after(clock_ns_of(timeout->tv_sec, timeout->tv_nsec)) : NEVER;
}

static int poll_for_program(struct pollfd *fds, nfds_t count, int timeout_ms)
{
	int64_t deadline = timeout_ms ? NEVER : 0;

	if (!any_needs_preload(fds, count))
		return REAL(poll)(fds, count, timeout_ms);
	if (timeout_ms > 0)
		deadline = clock_ns_after(timeout_ms * NS_PER_MS);
	return (int)libc_result(poll_until(fds, count, deadline, NULL));
}

int ppoll_for_program(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		      const sigset_t *mask)
{
	if (!any_needs_preload(fds, count) || (timeout && !clock_is_duration(timeout)))
		return REAL(ppoll)(fds, count, timeout, mask);
	return (int)libc_result(poll_until(fds, count, deadline_after(timeout), mask));
}

API int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	if (!object_map.end || CALLED_BY_LIBRARY())
		return REAL(poll)(fds, nfds, timeout);
	return poll_for_program(fds, nfds, timeout);
}

API int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *ss)
{
	if (!object_map.end || CALLED_BY_LIBRARY())
		return REAL(ppoll)(fds, nfds, timeout, ss);
	return ppoll_for_program(fds, nfds, timeout, ss);
}

int __poll_chk(struct pollfd *fds, nfds_t count, int timeout, size_t room)
{
	if (room / sizeof(*fds) < count)
		__chk_fail();
	return CALLED_BY_LIBRARY() ? REAL(poll)(fds, count, timeout)
				   : poll_for_program(fds, count, timeout);
}

int __ppoll_chk(struct pollfd *fds, nfds_t count, const struct timespec *timeout,
		const sigset_t *mask, size_t room)
{
	if (room / sizeof(*fds) < count)
		__chk_fail();
	return CALLED_BY_LIBRARY() ? REAL(ppoll)(fds, count, timeout, mask)
				   : ppoll_for_program(fds, count, timeout, mask);
}

static struct selection selection_for(int end, fd_set *read, fd_set *write, fd_set *except)
{
	struct selection selection = selection_of(end, read, write, except, poll_until);

	selection.allocate = heap_alloc_array;
	selection.release = heap_free;
	return selection;
}

API int select(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
	       struct timeval *timeout)
{
	struct selection selection = selection_for(nfds, readfds, writefds, exceptfds);

	if (!selection_has(&selection, needs_preload, object_map.end))
		return REAL(select)(nfds, readfds, writefds, exceptfds, timeout);
	return (int)libc_result(selection_await_within(&selection, timeout));
}

API int pselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
		const struct timespec *timeout, const sigset_t *sigmask)
{
	struct selection selection = selection_for(nfds, readfds, writefds, exceptfds);

	if ((timeout && !clock_is_duration(timeout)) ||
	    !selection_has(&selection, needs_preload, object_map.end))
		return REAL(pselect)(nfds, readfds, writefds, exceptfds, timeout, sigmask);
	selection.mask = sigmask;
	return (int)libc_result(selection_await(&selection, deadline_after(timeout)));
}
