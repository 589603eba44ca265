/* SPDX-License-Identifier: BSD-2-Clause */
/* Binding a stream, and connecting it. All need the lock. */
#ifndef RSOCKET_STREAM_CONNECT_H
#define RSOCKET_STREAM_CONNECT_H

#include "rsocket/stream/stream.h"

int stream_bind(struct rsock *sock, const union sockaddr_any *addr);

/* Gives it an id on the address that it was bound to, or else on this family's wildcard. */
int stream_autobind(struct stream *stream);

/* If it is bound to the wildcard of both families, moves IPv4 to `ipv4_id`. */
int stream_split_families(struct stream *stream);

int stream_connect(struct rsock *sock, const union sockaddr_any *addr);
void stream_on_connect_event(struct stream *stream, const struct cm_event *event);

/* Ends an attempt to connect with this errno. */
void stream_fail(struct stream *stream, int error);

/* Ends an attempt at the application's wish, and leaves the socket as it was before. */
void stream_cancel_connect(struct stream *stream);

#endif
