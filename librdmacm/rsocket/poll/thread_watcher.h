/* SPDX-License-Identifier: BSD-2-Clause */
/* A thread keeps its watcher from one rpoll() to the next, since the sockets are mostly the same.
 */
#ifndef RSOCKET_POLL_THREAD_WATCHER_H
#define RSOCKET_POLL_THREAD_WATCHER_H

#include "rsocket/core/watch.h"

/* The watcher is muted. A signal handler that borrows meanwhile gets another. */
int thread_watcher_borrow(struct watcher **watcher);
void thread_watcher_return(struct watcher *watcher);

#endif
