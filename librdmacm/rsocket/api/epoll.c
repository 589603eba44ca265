// SPDX-License-Identifier: BSD-2-Clause
/*
 * A repoll set is a kernel epoll set, which holds the ordinary members as they are. One more member
 * is a watcher, which stands for all the rsockets.
 */
#include <fcntl.h>
#include <limits.h>
#include <rdma/rsocket.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/preload_hooks.h"
#include "rsocket/api/call.h"
#include "rsocket/core/signals.h"
#include "rsocket/poll/watcher.h"

struct repoll {
	struct table_entry entry;
	struct watcher watcher;
	atomic_bool closed; /* the descriptor's number may have been reused by now */
	/* Under the watcher's lock. */
	size_t unreported; /* queued watches to report before the next epoll_wait() */
	uint64_t calls;
};

struct waiting {
	struct repoll *set;
	struct epoll_event *events;
	int room;
	int count;
	uint64_t call;
};

static struct repoll *repoll_of(struct table_entry *entry)
{
	return container_of(entry, struct repoll, entry);
}

/* As with an epoll set, closing does not wake a thread that is waiting. */
static void close_set(struct table_entry *entry)
{
	repoll_of(entry)->closed = true;
}

static void free_set(struct table_entry *entry)
{
	struct repoll *set = repoll_of(entry);

	watcher_remove_all(&set->watcher);
	watcher_close(&set->watcher);
	free(set);
}

static const struct entry_type repoll_type = { .close = close_set, .free = free_set };

/* The watcher's epoll data. An inverted private address cannot clash with the application's. */
static uint64_t watcher_key(const struct repoll *set)
{
	return ~(uint64_t)(uintptr_t)set;
}

static int publish(struct repoll *set, int fd, int flags)
{
	struct epoll_event event = { .events = EPOLLIN, .data.u64 = watcher_key(set) };

	if (epoll_ctl(fd, EPOLL_CTL_ADD, set->watcher.epoll_fd, &event))
		return last_error();
	entry_init(&set->entry, &repoll_type, fd);
	set->entry.close_on_exec = flags & EPOLL_CLOEXEC;
	return table_insert(&set->entry);
}

static int create(int flags)
{
	const int created = epoll_create1(EPOLL_CLOEXEC);
	const int fd = preload_is_caller() ? fd_hide(created) : created;
	struct repoll *set;
	int ret;

	if (fd < 0)
		return last_error();
	set = calloc(1, sizeof(*set));
	ret = set ? watcher_open(&set->watcher) : -ENOMEM;
	if (ret)
		goto err_free;
	ret = publish(set, fd, flags);
	if (ret)
		goto err_watcher;
	return fd;

err_watcher:
	watcher_close(&set->watcher);
err_free:
	free(set);
	fd_close(fd);
	return ret;
}

API int repoll_create(int flags)
{
	return rsock_result(-1, create(flags));
}

static int get_set(int fd, struct repoll **set)
{
	struct table_entry *entry = table_get(fd, &repoll_type);

	if (!entry)
		return refuse(NULL, fcntl(fd, F_GETFD) < 0 ? EBADF : EINVAL,
			      "fd %d is not from repoll_create", fd);
	if (entry_is_inherited(entry)) {
		entry_put(entry);
		return refuse(NULL, EACCES, "fd %d is the parent process's set", fd);
	}
	*set = repoll_of(entry);
	return 0;
}

/* EPOLLEXCLUSIVE only allows fewer wake-ups, so it is checked as the kernel does and not used. */
static bool misuses_exclusive(int operation, uint32_t events)
{
	const uint32_t allowed =
		EPOLLIN | EPOLLOUT | EPOLLERR | EPOLLHUP | EPOLLWAKEUP | EPOLLET | EPOLLEXCLUSIVE;

	return events & EPOLLEXCLUSIVE && (operation != EPOLL_CTL_ADD || events & ~allowed);
}

static int control_socket(struct repoll *set, int operation, struct rsock *sock,
			  const struct epoll_event *event)
{
	if (operation == EPOLL_CTL_DEL)
		return watcher_remove(&set->watcher, sock);
	if (!event)
		return -EFAULT;
	if (misuses_exclusive(operation, event->events))
		return -EINVAL;
	if (operation == EPOLL_CTL_ADD)
		return watcher_add(&set->watcher, sock, event);
	return operation == EPOLL_CTL_MOD ? watcher_modify(&set->watcher, sock, event) : -EINVAL;
}

static int control(struct repoll *set, int operation, int fd, struct epoll_event *event)
{
	struct table_entry *member = table_get(fd, &rsock_type);
	struct rsock *sock;
	int ret;

	if (!member)
		return epoll_ctl(set->entry.fd, operation, fd, event) ? last_error() : 0;
	entry_put(member);
	ret = rsock_enter(fd, &sock);
	if (ret)
		return ret;
	ret = control_socket(set, operation, sock, event);
	rsock_leave(sock);
	return ret;
}

API int repoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
	struct repoll *set = NULL;
	int ret = get_set(epfd, &set);

	if (set) {
		ret = control(set, op, fd, event);
		entry_put(&set->entry);
	}
	return (int)rsock_data_result(epfd, ret);
}

static void report(struct waiting *waiting, struct watch *watch)
{
	watch_dequeue(watch);
	if (watch->report == waiting->call) {
		watch_enqueue(watch);
		return;
	}
	watch->report = waiting->call;
	waiting->events[waiting->count++] =
		(struct epoll_event){ watch->ready & watch->interest, watch->data };
	if (watch->interest & EPOLLONESHOT)
		watch->interest = 0;
	else if (!(watch->interest & EPOLLET))
		watch_enqueue(watch);
}

/* Needs the watcher's lock. */
static void report_queued(struct waiting *waiting)
{
	struct repoll *set = waiting->set;

	for (; set->unreported && set->watcher.queued && waiting->count < waiting->room;
	     set->unreported--)
		report(waiting, list_entry(set->watcher.queue.first, struct watch, in_queue));
	if (!set->watcher.queued)
		set->unreported = 0;
}

/* epoll reports all rsockets as one event; expand it to one event for each ready rsocket. */
static void expand_watcher_event(struct waiting *waiting)
{
	struct watcher *watcher = &waiting->set->watcher;

	lock_acquire(&watcher->lock);
	watcher->muted++;
	lock_release(&watcher->lock);
	watcher_collect(watcher);
	lock_acquire(&watcher->lock);
	watcher->muted--;
	waiting->set->unreported = watcher->queued;
	report_queued(waiting);
	watcher_unlock(watcher);
}

/* Returns 1 if epoll reported the watcher, 0 if not, or a negative errno. */
static int wait_in_kernel(struct waiting *waiting, int timeout_ms)
{
	struct epoll_event *events = waiting->events + waiting->count;
	const int fd = waiting->set->closed ? -1 : waiting->set->entry.fd;
	const int count = wait_epoll(fd, events, waiting->room - waiting->count, timeout_ms);

	if (count < 0)
		return count;
	waiting->count += count;
	for (int i = 0; i < count; i++)
		if (events[i].data.u64 == watcher_key(waiting->set)) {
			events[i] = events[count - 1];
			waiting->count--;
			expand_watcher_event(waiting);
			return 1;
		}
	return 0;
}

static int await_events(struct waiting *waiting, int timeout_ms)
{
	const int64_t deadline = timeout_ms > 0 ? clock_ns_after(timeout_ms * NS_PER_MS) : 0;
	struct repoll *set = waiting->set;
	int ret = 0;

	lock_acquire(&set->watcher.lock);
	waiting->call = ++set->calls;
	report_queued(waiting);
	watcher_unlock(&set->watcher);
	if (waiting->count && waiting->count < waiting->room) {
		/* Edges that have been taken must not be lost. */
		const int state = cancel_disable();

		wait_in_kernel(waiting, 0);
		cancel_restore(state);
	}

	/*
	 * A watcher event that expands to nothing may have displaced an ordinary member's event, so
	 * epoll is asked once more even when the time is up.
	 */
	for (int late = 0; !waiting->count && late < 2; late += !timeout_ms) {
		if (timeout_ms)
			wait_hold_signals();
		ret = wait_in_kernel(waiting, timeout_ms);
		if (ret <= 0)
			break;
		if (timeout_ms > 0)
			timeout_ms = clock_poll_timeout(deadline);
	}
	return ret < 0 ? ret : waiting->count;
}

static void put_set(void *set)
{
	entry_put(&((struct repoll *)set)->entry);
	wait_release_signals();
}

static OWNS_CLEANUP int await_and_put(struct waiting *waiting, int timeout_ms)
{
	struct cleanup cleanup;
	int ret;

	cleanup_push(&cleanup, put_set, waiting->set);
	ret = await_events(waiting, timeout_ms);
	cleanup_run(&cleanup);
	return ret;
}

API int repoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
	struct waiting waiting = { .events = events, .room = maxevents };
	int ret = -EINVAL;

	if (maxevents > 0 && (size_t)maxevents <= INT_MAX / sizeof(*events))
		ret = events ? get_set(epfd, &waiting.set) : -EFAULT;
	if (waiting.set)
		ret = await_and_put(&waiting, timeout);
	return (int)rsock_data_result(epfd, ret);
}
