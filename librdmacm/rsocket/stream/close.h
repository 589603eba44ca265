/* SPDX-License-Identifier: BSD-2-Clause */
/* Ending a stream. All need the lock. */
#ifndef RSOCKET_STREAM_CLOSE_H
#define RSOCKET_STREAM_CLOSE_H

#include "rsocket/stream/stream.h"

int stream_shutdown(struct rsock *sock, int how);
void stream_flush(struct rsock *sock, int64_t since);
void stream_close(struct rsock *sock);

#endif
