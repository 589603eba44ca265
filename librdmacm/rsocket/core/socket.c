// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/core/socket.h"

#include <assert.h>
#include <sched.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/compat.h"
#include "common/fd.h"
#include "common/preload_hooks.h"
#include "common/trace.h"
#include "rsocket/core/signals.h"
#include "rsocket/proto/address.h"

/* How long a transfer that never sleeps holds its signals. */
#define LONGEST_HOLD NS_PER_MS

enum {
	/* Enough for the CM thread to wake on another processor. */
	MOST_YIELDS = 100
};

static_assert(offsetof(struct rsock, entry) == 0, "rsock_of() is a cast");

static void close_entry(struct table_entry *entry)
{
	struct rsock *sock = rsock_of(entry);

	rsock_lock(sock);
	sock->closed = true;
	while (!list_is_empty(&sock->watches)) {
		struct watch *watch = list_entry(sock->watches.first, struct watch, of_socket);
		struct watcher *watcher = watch->watcher;

		lock_acquire(&watcher->lock);
		rsock_detach(sock, watch);
		watcher_unlock(watcher);
	}
	rsock_mark_changed(sock, 0);
	sock->ops->close(sock);
	rsock_unlock(sock);
}

static void free_entry(struct table_entry *entry)
{
	struct rsock *sock = rsock_of(entry);
	struct saved_option *option;

	while ((option = list_entry(list_pop(&sock->saved_options), struct saved_option, node)))
		free(option);
	rsock_release_record(sock);
	sock->ops->free(sock);
}

const struct entry_type rsock_type = { .close = close_entry, .free = free_entry };

void rsock_init(struct rsock *sock, const struct rsock_ops *ops, int family, int type)
{
	*sock = (struct rsock){
		.ops = ops,
		.family = family,
		.type = type,
		.for_preload = preload_is_caller(),
		.local = address_wildcard(family, 0),
		.sizes = config_get()->sizes,
		.options = { .receive_timeout = NEVER,
			     .send_timeout = NEVER,
			     .receive_low_water = 1,
			     .v6_only = -1 },
		.wake_fd = -1,
		.record = &sock->unpublished,
	};
	entry_init(&sock->entry, &rsock_type, -1);
}

int rsock_publish(struct rsock *sock, int fd, int flags)
{
	int ret;

	rsock_lock(sock);
	sock->entry.fd = fd;
	sock->entry.close_on_exec = flags & SOCK_CLOEXEC;
	sock->nonblocking = flags & SOCK_NONBLOCK;
	rsock_unlock(sock);
	ret = table_insert(&sock->entry);
	if (ret) {
		rsock_discard(sock);
		fd_close(fd);
		return ret;
	}
	return fd;
}

void rsock_discard(struct rsock *sock)
{
	const int state = cancel_disable();

	close_entry(&sock->entry);
	entry_put(&sock->entry);
	cancel_restore(state);
}

static void update_watches(struct rsock *sock)
{
	const uint32_t ready = sock->ops->readiness(sock);
	struct watch *watch;

	if (ready == sock->ready && !sock->retriggered)
		return;
	sock->ready = ready;
	list_for_each(watch, &sock->watches, of_socket) {
		lock_acquire(&watch->watcher->lock);
		watch_update(watch, ready, sock->retriggered);
		watcher_unlock(watch->watcher);
	}
}

void rsock_notify(struct rsock *sock)
{
	struct sleeper *sleeper;

	if (!list_is_empty(&sock->watches))
		update_watches(sock);
	if (sock->changed)
		list_for_each(sleeper, &sock->sleepers, node)
			sem_post(&sleeper->wakeup);
	sock->retriggered = 0;
	sock->changed = false;
	/* A signal handler may have forked during the call, and a child has no record. */
	if (sock->ops->report && !entry_is_inherited(&sock->entry))
		sock->ops->report(sock);
	sock->fast_paths =
		sock->ops->plan_fast_paths && !sock->closed ? sock->ops->plan_fast_paths(sock) : 0;
}

void rsock_unlock(struct rsock *sock)
{
	rsock_notify(sock);
	lock_release(&sock->lock);
}

int rsock_enter(int fd, struct rsock **result)
{
	struct rsock *sock = rsock_of(table_get(fd, &rsock_type));

	if (!sock)
		return refuse(NULL, EBADF, "fd %d is not an open rsocket", fd);
	if (entry_is_inherited(&sock->entry)) {
		entry_put(&sock->entry);
		return refuse(NULL, EACCES, "fd %d is the parent process's rsocket", fd);
	}
	rsock_lock(sock);
	if (sock->closed) {
		rsock_leave(sock);
		return -EBADF;
	}
	*result = sock;
	return 0;
}

void rsock_unlock_and_put(struct rsock *sock)
{
	rsock_unlock(sock);
	entry_put(&sock->entry);
}

void rsock_leave(struct rsock *sock)
{
	rsock_unlock_and_put(sock);
	wait_release_signals();
}

int rsock_set_wake_fd(struct rsock *sock, int fd)
{
	const struct watch *watch;
	int ret = 0;

	sock->wake_fd = fd;
	list_for_each(watch, &sock->watches, of_socket)
		if (!ret)
			ret = watch_add_wake_fd(watch, fd);
	if (!list_is_empty(&sock->watches) && sock->ops->arm)
		sock->ops->arm(sock);
	return ret;
}

void rsock_clear_wake_fd(struct rsock *sock)
{
	const struct watch *watch;

	if (sock->wake_fd < 0)
		return;
	list_for_each(watch, &sock->watches, of_socket)
		watch_remove_wake_fd(watch, sock->wake_fd);
	sock->wake_fd = -1;
}

void rsock_detach(struct rsock *sock, struct watch *watch)
{
	if (sock->wake_fd >= 0)
		watch_remove_wake_fd(watch, sock->wake_fd);
	list_remove(&sock->watches, &watch->of_socket);
	watch_dequeue(watch);
	watch->socket = NULL;
	watch->watcher->queue_is_partial = true;
}

struct deadline rsock_deadline(const struct rsock *sock, int flags, int64_t timeout)
{
	return (struct deadline){ .timeout =
					  sock->nonblocking || flags & MSG_DONTWAIT ? 0 : timeout,
				  .is_interruptible = true };
}

/* A call with a partial result gets a finite deadline, so that SA_RESTART does not resume it. */
static int64_t end_of_sleep(const struct deadline *deadline)
{
	return deadline->at == NEVER && deadline->has_result ? NEVER - 1 : deadline->at;
}

static void leave_unlocked(void *argument)
{
	struct rsock *sock = argument;

	entry_put(&sock->entry);
	wait_release_signals();
}

static OWNS_CLEANUP int spin(struct rsock *sock, bool holds_signals, int64_t now)
{
	bool is_interrupted = false;
	struct cleanup cleanup;

	cleanup_push(&cleanup, leave_unlocked, sock);
	rsock_unlock(sock);
	for (int yields = 0; sock->is_wanted && yields < MOST_YIELDS; yields++)
		sched_yield();
	if (holds_signals) {
		wait_hold_signals();
		is_interrupted = wait_take_signals(now - LONGEST_HOLD);
	}
	rsock_lock(sock);
	cleanup_dismiss(&cleanup);
	if (!sock->closed)
		sock->ops->progress(sock);
	return is_interrupted ? -EINTR : 0;
}

static int sleep_until_woken(struct rsock *sock, const struct deadline *deadline, int64_t now)
{
	const int64_t end = end_of_sleep(deadline);
	int ret;

	if (!deadline->is_interruptible)
		return sock->ops->sleep(sock, end);
	/* Only a connected stream sleeps in ppoll(). */
	if (end != NEVER && sock->type == SOCK_STREAM && sock->wake_fd >= 0 &&
	    wait_needs_to_hold_signals())
		return spin(sock, true, now);
	ret = sock->ops->sleep(sock, end);
	spin_note_wake_up(&sock->spin, config_get()->polling_ns, clock_now_ns());
	return ret;
}

/* The library's own waits for a confirmation say nothing about the traffic. */
static int spin_or_sleep(struct rsock *sock, struct deadline *deadline)
{
	const int64_t usual = config_get()->polling_ns;
	const int64_t now = clock_now_ns();

	if (!deadline->waited) {
		deadline->waited = true;
		deadline->at = deadline->timeout == NEVER ? NEVER : now + deadline->timeout;
	}
	if (now >= deadline->at)
		return -EAGAIN;
	if (!deadline->spin_until)
		deadline->spin_until = deadline->is_interruptible
					       ? spin_begin(&sock->spin, usual, now)
					       : now + usual;
	else if (deadline->is_interruptible)
		spin_spend(&sock->spin, usual, deadline->spin_until, now);
	if (now < deadline->spin_until && sock->wake_fd >= 0)
		return spin(sock, deadline->has_result, now);
	return sleep_until_woken(sock, deadline, now);
}

int rsock_await(struct rsock *sock, struct deadline *deadline)
{
	const int ret = deadline->timeout ? spin_or_sleep(sock, deadline) : -EAGAIN;

	return sock->closed ? -EBADF : ret;
}

static void wake_up(struct sleeper *sleeper)
{
	rsock_lock(sleeper->sock);
	list_remove(&sleeper->sock->sleepers, &sleeper->node);
	sem_destroy(&sleeper->wakeup);
}

static void wake_up_on_cancel(void *argument)
{
	struct sleeper *sleeper = argument;

	wake_up(sleeper);
	rsock_leave(sleeper->sock);
}

/* As with a socket, SA_RESTART resumes the wait only if it has no deadline. */
static int await_wakeup(sem_t *wakeup, int64_t deadline)
{
	const struct timespec limit = clock_timespec(deadline);
	int failed;

	if (preload_take_interruption(deadline >= NEVER - 1) || wait_take_signals(NEVER))
		return -EINTR;
	wait_release_signals();
	failed = deadline == NEVER ? sem_wait(wakeup)
				   : sem_clockwait(wakeup, CLOCK_MONOTONIC, &limit);
	return failed && errno == EINTR ? -EINTR : 0;
}

OWNS_CLEANUP int rsock_sleep(struct rsock *sock, int64_t deadline)
{
	struct sleeper sleeper = { .sock = sock };
	struct cleanup cleanup;
	int ret;

	rsock_notify(sock);
	sem_init(&sleeper.wakeup, 0, 0);
	list_prepend(&sock->sleepers, &sleeper.node);
	cleanup_push(&cleanup, wake_up_on_cancel, &sleeper);
	lock_release(&sock->lock);
	ret = await_wakeup(&sleeper.wakeup, deadline);
	wake_up(&sleeper);
	cleanup_dismiss(&cleanup);
	return ret;
}
