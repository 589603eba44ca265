/* SPDX-License-Identifier: BSD-2-Clause */
/* The application's buffers that the peer of a stream may write to. */
#ifndef RSOCKET_STREAM_IOMAP_H
#define RSOCKET_STREAM_IOMAP_H

#include "common/list.h"
#include "rsocket/stream/qp.h"

struct iomaps {
	struct list mappings; /* by index in the peer's table */
	uint32_t unannounced;
};

/* `room` is the size of the peer's table. With a NULL `pd` the buffer is only remembered. */
int iomaps_add(struct iomaps *maps, struct ibv_pd *pd, uint32_t room, void *buffer, size_t size,
	       uint64_t offset);
int iomaps_remove(struct iomaps *maps, const void *buffer, size_t size);
void iomaps_clear(struct iomaps *maps);

/* Tells the peer of as many as there are credits for. True if none is left. */
bool iomaps_announce(struct iomaps *maps, struct stream_qp *qp, struct flow *flow);

#endif
