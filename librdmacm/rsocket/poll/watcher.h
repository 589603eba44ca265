/* SPDX-License-Identifier: BSD-2-Clause */
/* A watcher's dealings with its sockets. Call these without the watcher's lock. */
#ifndef RSOCKET_POLL_WATCHER_H
#define RSOCKET_POLL_WATCHER_H

#include "rsocket/core/socket.h"

/* These three need the socket's lock. They fail as epoll_ctl() does. */
int watcher_add(struct watcher *watcher, struct rsock *sock, const struct epoll_event *event);
int watcher_modify(struct watcher *watcher, struct rsock *sock, const struct epoll_event *event);
int watcher_remove(struct watcher *watcher, struct rsock *sock);

/* Lets the sockets that have a signal take in their news. Drops those of earlier rounds. */
void watcher_collect(struct watcher *watcher);

void watcher_remove_all(struct watcher *watcher);

/* A thread keeps its watcher from one rpoll() to the next, since the sockets are mostly the same.
 */

/* The watcher is muted. A signal handler that borrows meanwhile gets another. */
int thread_watcher_borrow(struct watcher **watcher);
void thread_watcher_return(struct watcher *watcher);

#endif
