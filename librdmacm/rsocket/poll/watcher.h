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

#endif
