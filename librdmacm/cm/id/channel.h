/* SPDX-License-Identifier: BSD-2-Clause */
/* Event channels: one open file of the kernel's device each. */
#ifndef CM_ID_CHANNEL_H
#define CM_ID_CHANNEL_H

#include <rdma/rdma_cma.h>

int channel_open(struct rdma_event_channel **channel);

/* Ignores NULL. */
void channel_close(struct rdma_event_channel *channel);

#endif
