/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A watcher knows at all times which of its rsockets are ready, so a wait costs nothing for those
 * that are not. Each repoll set has one, and so has each thread that sleeps in rpoll().
 *
 * A watch is one socket's registration in one watcher. Whichever thread changes a socket updates
 * its watches. The watcher's epoll_fd is readable when a watch is queued, which rings the doorbell,
 * and when a socket's wake_fd is readable, which watcher_collect() must handle.
 */
#ifndef RSOCKET_CORE_WATCH_H
#define RSOCKET_CORE_WATCH_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

#include "common/list.h"
#include "common/lock.h"

/* The key of the doorbell in the watcher's epoll set. A socket's key is its descriptor. */
#define WATCHER_DOORBELL (-1)

struct rsock;

/* A watch is owned by its watcher, and guarded by the watcher's lock. */
struct watch {
	struct watcher *watcher;
	int fd;
	/* Changing `socket` or `of_socket` needs the socket's lock as well. */
	struct rsock *socket; /* NULL while the watch is unused */
	struct list_node of_socket;

	uint32_t ready;
	uint32_t interest; /* may have EPOLLET and EPOLLONESHOT */
	epoll_data_t data;
	uint64_t round;	 /* the watcher's round in which the socket was last requested */
	uint64_t report; /* the last repoll_wait() that returned it */
	bool queued;
	struct list_node in_queue;
};

struct watcher {
	struct lock lock; /* taken after a socket's */
	int epoll_fd;
	int doorbell_fd;
	bool rung;
	unsigned int muted; /* threads that will read the queue, and so need no doorbell */
	uint64_t round;
	/* Not an fd_map: each polling thread has a watcher, and an fd_map is never freed. */
	struct watch **by_fd;
	size_t capacity;
	struct list queue;
	size_t queued;
	/* For rpoll(): in this round a socket was removed, or was requested twice. */
	bool queue_is_partial;
};

int watcher_open(struct watcher *watcher);
/* No watch may be in use. */
void watcher_close(struct watcher *watcher);

/* The rest need the watcher's lock. */

/* The watch that is in use for this descriptor, or NULL. */
static inline struct watch *watcher_find(const struct watcher *watcher, int fd)
{
	struct watch *watch = (size_t)fd < watcher->capacity ? watcher->by_fd[fd] : NULL;

	return watch && watch->socket ? watch : NULL;
}

/* The watch for this descriptor, whether in use or not. NULL if memory has run out. */
struct watch *watcher_find_or_add(struct watcher *watcher, int fd);

/* Rings or clears the doorbell to match the queue, and releases the lock. */
void watcher_unlock(struct watcher *watcher);

void watch_enqueue(struct watch *watch);
void watch_dequeue(struct watch *watch);

/* `retriggered` are the events that have happened again, even if they were already ready. */
void watch_update(struct watch *watch, uint32_t ready, uint32_t retriggered);

/* These two need no lock. */
int watch_add_wake_fd(const struct watch *watch, int wake_fd);
void watch_remove_wake_fd(const struct watch *watch, int wake_fd);

#endif
