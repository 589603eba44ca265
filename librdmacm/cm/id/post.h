/* SPDX-License-Identifier: BSD-2-Clause */
/* Queues an event that does not come from the network. Both need the id's lock. */
#ifndef CM_ID_POST_H
#define CM_ID_POST_H

#include "cm/id/id.h"
#include "common/clock.h"

#define POST_RETRY_INTERVAL (50 * NS_PER_MS)

/* When the event is read, it gets the same follow-up as the kernel's event of that type. */
int post_event(struct id *id, enum rdma_cm_event_type type, int status);

/* For a thread of the library's, which has nobody to fail to: outwaits a shortage. Pin the id. */
/* Whether an event that could not be queued for this reason may be queued later. */
bool post_can_be_retried(int ret);

void post_event_patiently(struct id *id, enum rdma_cm_event_type type, int status);

#endif
