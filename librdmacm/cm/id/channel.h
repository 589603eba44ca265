/* SPDX-License-Identifier: BSD-2-Clause */
/* Event channels: one open file of the kernel's device each. */
#ifndef CHANNEL_H
#define CHANNEL_H

#include <rdma/rdma_cma.h>

int channel_open(struct rdma_event_channel **channel);

/* Ignores NULL. */
void channel_close(struct rdma_event_channel *channel);

#endif
