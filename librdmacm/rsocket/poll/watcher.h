/* SPDX-License-Identifier: BSD-2-Clause */
/* Adds sockets to a watcher, and updates them. Call these without the watcher's lock. */
#ifndef RSOCKET_POLL_WATCHER_H
#define RSOCKET_POLL_WATCHER_H

#include "rsocket/core/socket.h"

/* These three need the socket's lock. They fail as epoll_ctl() does. */
int watcher_add(struct watcher *watcher, struct rsock *sock, const struct epoll_event *event);
int watcher_modify(struct watcher *watcher, struct rsock *sock, const struct epoll_event *event);
int watcher_remove(struct watcher *watcher, struct rsock *sock);

/*
 * Runs on_wake() for each socket whose wake_fd is readable. A socket that the current round has not
 * requested is removed instead.
 */
void watcher_collect(struct watcher *watcher);

void watcher_remove_all(struct watcher *watcher);

/* A thread keeps its watcher from one rpoll() to the next, since the sockets rarely change. */

/* The watcher comes muted. A signal handler that calls rpoll() meanwhile gets another watcher. */
int thread_watcher_borrow(struct watcher **watcher);
void thread_watcher_return(struct watcher *watcher);

#endif
