// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/poll/watcher.h"

enum {
	BATCH = 64
};

static struct watch *find(const struct watcher *watcher, const struct rsock *sock)
{
	struct watch *watch = watcher_find(watcher, sock->entry.fd);

	return watch && watch->socket == sock ? watch : NULL;
}

/* As with EPOLL_CTL_MOD, every event that is ready counts as a new edge. */
static void set_interest(struct watch *watch, const struct epoll_event *event)
{
	watch->interest = event->events | EPOLLERR | EPOLLHUP;
	watch->data = event->data;
	watch->round = watch->watcher->round;
	watch_update(watch, watch->socket->ops->readiness(watch->socket), UINT32_MAX);
}

static int attach(struct watcher *watcher, struct rsock *sock, const struct epoll_event *event)
{
	struct watch *watch = watcher_find_or_add(watcher, sock->entry.fd);
	int ret;

	if (!watch)
		return -ENOMEM;
	if (watch->socket)
		return -EEXIST;
	ret = sock->wake_fd < 0 ? 0 : watch_add_wake_fd(watch, sock->wake_fd);
	if (ret)
		return ret;
	watch->socket = sock;
	watch->report = 0;
	set_interest(watch, event);
	/* sock->ready is kept up to date only while the socket has watches. */
	if (list_is_empty(&sock->watches))
		sock->ready = watch->ready;
	list_prepend(&sock->watches, &watch->of_socket);
	return 0;
}

int watcher_add(struct watcher *watcher, struct rsock *sock, const struct epoll_event *event)
{
	int ret;

	if (sock->ops->arm)
		sock->ops->arm(sock);
	lock_acquire(&watcher->lock);
	ret = attach(watcher, sock, event);
	watcher_unlock(watcher);
	return ret;
}

int watcher_modify(struct watcher *watcher, struct rsock *sock, const struct epoll_event *event)
{
	struct watch *watch;
	int ret = -ENOENT;

	lock_acquire(&watcher->lock);
	watch = find(watcher, sock);
	if (watch)
		ret = watch->interest & EPOLLEXCLUSIVE ? -EINVAL : 0;
	if (!ret)
		set_interest(watch, event);
	watcher_unlock(watcher);
	return ret;
}

int watcher_remove(struct watcher *watcher, struct rsock *sock)
{
	struct watch *watch;

	lock_acquire(&watcher->lock);
	watch = find(watcher, sock);
	if (watch)
		rsock_detach(sock, watch);
	watcher_unlock(watcher);
	return watch ? 0 : -ENOENT;
}

/* Returns the socket with a reference and its lock, or NULL. */
static struct rsock *enter_watched(struct watcher *watcher, int fd, bool *stale)
{
	const struct watch *watch;
	struct rsock *sock = NULL;

	lock_acquire(&watcher->lock);
	watch = watcher_find(watcher, fd);
	if (watch) {
		sock = watch->socket;
		entry_get(&sock->entry);
		*stale = watch->round != watcher->round;
	}
	lock_release(&watcher->lock);
	if (sock)
		rsock_lock(sock);
	return sock;
}

static void handle_wake(struct watcher *watcher, int fd)
{
	bool stale;
	struct rsock *sock = enter_watched(watcher, fd, &stale);

	if (!sock)
		return;
	if (stale)
		watcher_remove(watcher, sock);
	else if (!sock->closed)
		sock->ops->on_wake(sock);
	rsock_unlock_and_put(sock);
}

void watcher_collect(struct watcher *watcher)
{
	/* An edge that was taken from the kernel must not be lost. */
	const int state = cancel_disable();
	struct epoll_event events[BATCH];
	int count = BATCH;

	/* Busy sockets must not keep the caller here for ever. */
	for (int left = table_end(); count == BATCH && left >= 0; left -= BATCH - 1) {
		count = epoll_wait(watcher->epoll_fd, events, BATCH, 0);
		for (int i = 0; i < count; i++)
			if (events[i].data.fd != WATCHER_DOORBELL)
				handle_wake(watcher, events[i].data.fd);
	}
	cancel_restore(state);
}

void watcher_remove_all(struct watcher *watcher)
{
	for (int fd = 0; (size_t)fd < watcher->capacity; fd++) {
		bool stale;
		struct rsock *sock = enter_watched(watcher, fd, &stale);

		if (sock) {
			watcher_remove(watcher, sock);
			rsock_unlock_and_put(sock);
		}
	}
}
