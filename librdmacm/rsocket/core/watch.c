// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/core/watch.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "common/fd.h"
#include "common/macros.h"
#include "common/preload_hooks.h"

int watcher_open(struct watcher *watcher)
{
	struct epoll_event doorbell = { .events = EPOLLIN, .data.u64 = 0 };
	int ret;

	doorbell.data.fd = WATCHER_DOORBELL;
	*watcher = (struct watcher){ 0 };
	watcher->epoll_fd = fd_hide(epoll_create1(EPOLL_CLOEXEC));
	watcher->doorbell_fd =
		watcher->epoll_fd < 0 ? -1 : fd_hide(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	if (watcher->doorbell_fd >= 0 &&
	    !epoll_ctl(watcher->epoll_fd, EPOLL_CTL_ADD, watcher->doorbell_fd, &doorbell))
		return 0;
	ret = last_error();
	watcher_close(watcher);
	return ret;
}

void watcher_close(struct watcher *watcher)
{
	for (size_t fd = 0; fd < watcher->capacity; fd++)
		free(watcher->by_fd[fd]);
	free(watcher->by_fd);
	if (watcher->doorbell_fd >= 0)
		fd_close(watcher->doorbell_fd);
	if (watcher->epoll_fd >= 0)
		fd_close(watcher->epoll_fd);
}

static bool grow(struct watcher *watcher, size_t needed)
{
	const size_t capacity = MAX(needed, 2 * watcher->capacity);
	struct watch **by_fd = reallocarray(watcher->by_fd, capacity, sizeof(struct watch *));

	if (!by_fd)
		return false;
	memset(by_fd + watcher->capacity, 0,
	       (capacity - watcher->capacity) * sizeof(struct watch *));
	watcher->by_fd = by_fd;
	watcher->capacity = capacity;
	return true;
}

struct watch *watcher_find_or_add(struct watcher *watcher, int fd)
{
	struct watch *watch;

	if ((size_t)fd >= watcher->capacity && !grow(watcher, (size_t)fd + 1))
		return NULL;
	if (watcher->by_fd[fd])
		return watcher->by_fd[fd];
	watch = malloc(sizeof(*watch));
	if (watch)
		*watch = (struct watch){ .watcher = watcher, .fd = fd };
	watcher->by_fd[fd] = watch;
	return watch;
}

void watcher_unlock(struct watcher *watcher)
{
	const bool wanted = watcher->queued;
	eventfd_t count;

	if (!watcher->muted && wanted != watcher->rung) {
		if (wanted)
			eventfd_write(watcher->doorbell_fd, 1);
		else
			eventfd_read(watcher->doorbell_fd, &count);
		watcher->rung = wanted;
	}
	lock_release(&watcher->lock);
}

void watch_enqueue(struct watch *watch)
{
	if (watch->queued)
		return;
	list_append(&watch->watcher->queue, &watch->in_queue);
	watch->watcher->queued++;
	watch->queued = true;
}

void watch_dequeue(struct watch *watch)
{
	if (!watch->queued)
		return;
	list_remove(&watch->watcher->queue, &watch->in_queue);
	watch->watcher->queued--;
	watch->queued = false;
}

void watch_update(struct watch *watch, uint32_t ready, uint32_t retriggered)
{
	const uint32_t edges = ready & (~watch->ready | retriggered);

	watch->ready = ready;
	if (!(ready & watch->interest))
		watch_dequeue(watch);
	else if (edges & watch->interest)
		watch_enqueue(watch);
}

/* Edge-triggered, because a thread that is blocked on the socket reads wake_fd itself. */
int watch_add_wake_fd(const struct watch *watch, int wake_fd)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET, .data.u64 = 0 };

	event.data.fd = watch->fd;
	return epoll_ctl(watch->watcher->epoll_fd, EPOLL_CTL_ADD, wake_fd, &event) ? last_error()
										   : 0;
}

void watch_remove_wake_fd(const struct watch *watch, int wake_fd)
{
	epoll_ctl(watch->watcher->epoll_fd, EPOLL_CTL_DEL, wake_fd, NULL);
}
