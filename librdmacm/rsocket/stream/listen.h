/* SPDX-License-Identifier: BSD-2-Clause */
/* Listeners. Requests are answered as they arrive, so a connect does not wait for raccept(). */
#ifndef RSOCKET_STREAM_LISTEN_H
#define RSOCKET_STREAM_LISTEN_H

#include "rsocket/stream/stream.h"

/* A stream with these operations, and no descriptor yet. */
int stream_create(const struct rsock_ops *ops, int family, struct stream **stream);

/* The rest need the lock of their argument. */

int stream_listen(struct stream *stream, int backlog);
void stream_on_listener_event(struct stream *listener, const struct cm_event *event);

/* For a stream that is STREAM_REQUESTED. Gives its lock up for a while. */
void stream_on_request_event(struct stream *stream, const struct cm_event *event);

/* Once the first has returned 0, the second hands over a reference. */
int stream_await_connection(struct stream *listener);
struct stream *stream_take_connection(struct stream *listener);

/* Aborts the connections that have not been accepted, all by this deadline. */
void stream_stop_listening(struct stream *listener, int64_t deadline);

#endif
