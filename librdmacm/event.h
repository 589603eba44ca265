/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads events, and does the library's share of their work. */
#ifndef EVENT_H
#define EVENT_H

#include "id.h"

/* Call with no lock held. */
int event_read(int fd, struct event **result);

/*
 * Ends a call that has started an operation, unless `ret` says that it failed. Releases the id's
 * lock; on a synchronous id it then waits for the next event and leaves it in pub.event.
 */
int event_conclude(struct id *id, int ret);

/* Evaluates `start` under the lock of `id`, which may be NULL, and concludes the operation. */
#define event_operation(id, start) (id_enter(id) ? -EINVAL : event_conclude(id, start))

/* The negative errno that a synchronous call gives for this event, or 0. */
int event_error(const struct rdma_cm_event *event);

#endif
