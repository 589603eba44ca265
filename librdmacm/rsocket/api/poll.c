// SPDX-License-Identifier: BSD-2-Clause
/* rpoll(), rppoll() and rselect(). */
#include <rdma/rsocket.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/preload_hooks.h"
#include "common/selection.h"
#include "rsocket/api/call.h"
#include "rsocket/core/signals.h"
#include "rsocket/poll/watcher.h"

enum {
	/* Up to this many rsockets are polled directly, which on hardware takes no system call. */
	FEW = 8,
	ON_STACK = 32,
	MAX_FDS = 1 << 24,
};

struct polling {
	struct pollfd *fds;
	nfds_t count;
	int64_t deadline;
	const sigset_t *mask;
	struct watcher *watcher;
	bool doorbell_enabled; /* the watcher is not muted */

	/* The ordinary descriptors and their indices in `fds`, with room for the watcher's fd. */
	struct pollfd *plain;
	uint32_t *places;
	nfds_t plain_count;
	void *allocated;
};

static uint32_t interest_of(const struct pollfd *request)
{
	return (uint16_t)request->events | EPOLLERR | EPOLLHUP;
}

static void add_plain(struct polling *polling, nfds_t place)
{
	polling->plain[polling->plain_count] = polling->fds[place];
	polling->places[polling->plain_count++] = (uint32_t)place;
}

static int poll_socket(struct rsock *sock, struct polling *polling, nfds_t place)
{
	struct pollfd *request = &polling->fds[place];
	const struct epoll_event event = { interest_of(request), { .u64 = place } };
	struct watcher *watcher = polling->watcher;
	int ret = 0;

	rsock_lock(sock);
	if (!sock->closed && watcher)
		ret = watcher_add(watcher, sock, &event);
	else if (!sock->closed)
		sock->ops->progress(sock);
	request->revents =
		(short)(sock->closed ? POLLNVAL : sock->ops->readiness(sock) & event.events);
	rsock_unlock(sock);
	return ret;
}

/* Returns 1 for an rsocket that is ready, 0, or a negative errno. */
static int poll_request(struct polling *polling, nfds_t place)
{
	struct pollfd *request = &polling->fds[place];
	struct rsock *sock = rsock_of(table_get(request->fd, &rsock_type));
	int ret = 0;

	if (!sock) {
		add_plain(polling, place);
		return 0;
	}
	if (entry_is_inherited(&sock->entry))
		request->revents = POLLERR;
	else
		ret = poll_socket(sock, polling, place);
	entry_put(&sock->entry);
	return ret ? ret : request->revents != 0;
}

static int poll_each(struct polling *polling)
{
	int ready = 0;

	polling->plain_count = 0;
	for (nfds_t place = 0; place < polling->count; place++)
		ready += poll_request(polling, place);
	return ready;
}

static void start_round(struct watcher *watcher)
{
	watcher->round++;
	watcher->queue_is_partial = false;
	while (watcher->queued) {
		struct watch *watch = list_entry(watcher->queue.first, struct watch, in_queue);

		/* scan() restores the interest if the socket is requested again. */
		watch->interest = 0;
		watch_dequeue(watch);
	}
}

/* A watch's data is the index of one request, so a duplicate request makes the queue partial. */
static void renew(struct watcher *watcher, struct watch *watch, uint32_t interest, nfds_t place)
{
	if (watch->round == watcher->round) {
		interest |= watch->interest;
		watcher->queue_is_partial = true;
	}
	watch->interest = interest;
	watch->round = watcher->round;
	watch->data.u64 = place;
}

/* As poll_each(), but a socket that is already watched is answered from its watch, unlocked. */
static int scan(struct polling *polling)
{
	struct watcher *watcher = polling->watcher;
	int ready = 0;
	int ret = 0;

	polling->plain_count = 0;
	lock_acquire(&watcher->lock);
	start_round(watcher);
	for (nfds_t place = 0; place < polling->count && ret >= 0; place++) {
		struct pollfd *request = &polling->fds[place];
		struct watch *watch = watcher_find(watcher, request->fd);

		if (watch) {
			const uint32_t interest = interest_of(request);

			renew(watcher, watch, interest, place);
			request->revents = (short)(watch->ready & interest);
			ready |= request->revents;
		} else if (table_has(request->fd)) {
			lock_release(&watcher->lock);
			ret = poll_request(polling, place);
			ready |= ret;
			lock_acquire(&watcher->lock);
		} else {
			add_plain(polling, place);
		}
	}
	lock_release(&watcher->lock);
	return ret < 0 ? ret : ready != 0;
}

/*
 * After a scan that found nothing ready, every socket that has become ready is in the queue.
 * Returns false, with the requests untouched, if another scan is needed.
 */
static bool answer_from_queue(struct polling *polling)
{
	struct watcher *watcher = polling->watcher;
	const struct watch *watch;
	bool answered = false;

	lock_acquire(&watcher->lock);
	if (!watcher->queue_is_partial)
		list_for_each(watch, &watcher->queue, in_queue)
			/* The watch may have been queued for an earlier call's interest. */
			if (watch->round == watcher->round && watch->ready & watch->interest) {
				polling->fds[watch->data.u64].revents =
					(short)(watch->ready & watch->interest);
				answered = true;
			}
	lock_release(&watcher->lock);
	return answered;
}

static void enable_doorbell(struct polling *polling, bool doorbell_enabled)
{
	if (polling->doorbell_enabled == doorbell_enabled)
		return;
	polling->doorbell_enabled = doorbell_enabled;
	lock_acquire(&polling->watcher->lock);
	polling->watcher->muted = !doorbell_enabled;
	watcher_unlock(polling->watcher);
}

/* Returns how many ordinary descriptors are ready, and sets whether the watcher's fd is. */
static int poll_plain(struct polling *polling, int64_t timeout, bool *woken)
{
	struct pollfd *last = &polling->plain[polling->plain_count];
	const nfds_t count = polling->plain_count + (polling->watcher != NULL);
	int ready = 0;

	*last = (struct pollfd){ polling->watcher ? polling->watcher->epoll_fd : -1, POLLIN, 0 };
	if (timeout && preload_take_interruption(false))
		return -EINTR;
	if (timeout) {
		wait_hold_signals();
		ready = wait_ppoll(polling->plain, count, timeout, polling->mask);
	} else if (count) {
		ready = poll(polling->plain, count, 0);
		ready = ready < 0 ? last_error() : ready;
	}
	if (ready < 0)
		return ready;
	for (nfds_t i = 0; i < polling->plain_count; i++)
		polling->fds[polling->places[i]].revents = polling->plain[i].revents;
	*woken = last->revents;
	return ready - *woken;
}

/* Retries after a signal, since poll() gives EINTR only if nothing is ready. */
static int poll_plain_now(struct polling *polling, bool *woken)
{
	int ret;

	do
		ret = poll_plain(polling, 0, woken);
	while (ret == -EINTR);
	return ret;
}

static int sleep_on_watcher(struct polling *polling)
{
	int ready = scan(polling);

	while (ready >= 0) {
		const int64_t left = ready ? 0 : clock_ns_until(polling->deadline);
		bool woken = false;
		int plain;

		enable_doorbell(polling, left);
		plain = left ? poll_plain(polling, left, &woken) : poll_plain_now(polling, &woken);
		enable_doorbell(polling, false);
		if (plain < 0)
			return plain;
		if (woken) {
			watcher_collect(polling->watcher);
			ready = !ready && answer_from_queue(polling) ? 1 : scan(polling);
		}
		if (ready > 0 ||
		    (!ready && (plain || (!left && !clock_ns_until(polling->deadline)))))
			return 0;
	}
	return ready;
}

/* Returns true if there is no need to sleep. */
static bool spin(struct polling *polling)
{
	int64_t until;

	if (poll_each(polling) || !polling->deadline)
		return true;
	until = MIN(polling->deadline, clock_ns_after(config_get()->polling_ns));
	while (clock_ns_until(until))
		if (poll_each(polling))
			return true;
	return until == polling->deadline;
}

static int await_any(struct polling *polling, bool few)
{
	bool woken;
	int ret;

	if (few && spin(polling))
		return poll_plain_now(polling, &woken);
	ret = thread_watcher_borrow(&polling->watcher);
	return ret ? ret : sleep_on_watcher(polling);
}

static void finish(void *argument)
{
	struct polling *polling = argument;

	if (polling->watcher) {
		enable_doorbell(polling, false);
		thread_watcher_return(polling->watcher);
	}
	free(polling->allocated);
	wait_release_signals();
}

/* The kernel is left to refuse requests that cannot be read. */
static bool has_entries(const struct pollfd *fds, nfds_t count)
{
	return fds && count <= MAX_FDS && table_find(fds, count) < count;
}

static bool has_few_entries(const struct pollfd *fds, nfds_t count)
{
	nfds_t place = 0;

	for (int found = 0; found <= FEW; found++) {
		place += table_find(fds + place, count - place);
		if (place++ == count)
			return true;
	}
	return false;
}

static OWNS_CLEANUP int await_and_finish(struct polling *polling, bool few)
{
	struct cleanup cleanup;
	int ret;

	cleanup_push(&cleanup, finish, polling);
	ret = await_any(polling, few);
	cleanup_run(&cleanup);
	return ret;
}

static int poll_until(struct pollfd *fds, nfds_t count, int64_t deadline, const sigset_t *mask)
{
	struct pollfd plain[ON_STACK + 1];
	uint32_t places[ON_STACK];
	struct polling polling = { .fds = fds,
				   .count = count,
				   .deadline = deadline,
				   .mask = mask,
				   .plain = plain,
				   .places = places };
	int ready = 0;
	int ret;

	if (count > ON_STACK) {
		polling.allocated = reallocarray(NULL, count + 1, sizeof(*plain) + sizeof(*places));
		if (!polling.allocated)
			return -ENOMEM;
		polling.plain = polling.allocated;
		polling.places = (void *)(polling.plain + count + 1);
	}
	ret = await_and_finish(&polling, has_few_entries(fds, count));
	if (ret < 0)
		return ret;
	for (nfds_t place = 0; place < count; place++)
		ready += fds[place].revents != 0;
	return ready;
}

API int rpoll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	int64_t deadline = timeout ? NEVER : 0;

	if (!has_entries(fds, nfds))
		return poll(fds, nfds, timeout);
	if (timeout > 0)
		deadline = clock_ns_after(timeout * NS_PER_MS);
	return (int)rsock_data_result(-1, poll_until(fds, nfds, deadline, NULL));
}

API int rppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout,
	       const sigset_t *mask)
{
	int64_t deadline = NEVER;

	if (!has_entries(fds, nfds) || (timeout && !clock_is_duration(timeout)))
		return ppoll(fds, nfds, timeout, mask);
	if (timeout)
		deadline = clock_ns_after(clock_ns_of(timeout->tv_sec, timeout->tv_nsec));
	return (int)rsock_data_result(-1, poll_until(fds, nfds, deadline, mask));
}

API int rselect(int nfds, fd_set *readfds, fd_set *writefds, fd_set *exceptfds,
		struct timeval *timeout)
{
	struct selection selection = selection_of(nfds, readfds, writefds, exceptfds, poll_until);

	if (!selection_has(&selection, table_has, table_end()))
		return select(nfds, readfds, writefds, exceptfds, timeout);
	return (int)rsock_data_result(-1, selection_await_within(&selection, timeout));
}
