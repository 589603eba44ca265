/* SPDX-License-Identifier: BSD-2-Clause */
/* Moving a stream's bytes. All need the lock. */
#ifndef RSOCKET_STREAM_IO_H
#define RSOCKET_STREAM_IO_H

#include "rsocket/stream/stream.h"

ssize_t stream_receive(struct rsock *sock, struct transfer *transfer);
ssize_t stream_send(struct rsock *sock, struct transfer *transfer);

/* As stream_send(), but into the regions that the peer has mapped. */
ssize_t stream_write_at(struct stream *stream, struct transfer *transfer, uint64_t offset);

#endif
