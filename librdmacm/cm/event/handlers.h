/* SPDX-License-Identifier: BSD-2-Clause */
/* The library's share of an event's work, done before the application sees it. */
#ifndef CM_EVENT_HANDLERS_H
#define CM_EVENT_HANDLERS_H

#include "cm/id/id.h"

enum {
	EVENT_HIDDEN = 1
};

/*
 * Needs the lock of the event's owner, and may change the event. Returns 0 to deliver it,
 * EVENT_HIDDEN, or a negative errno for the reader to fail with.
 */
int follow_up(struct id *id, struct event *event, const struct ucma_abi_event_resp *raw);

/* The share of a lookup with RAI_SA, which leaves the list in the id. Needs the id's lock. */
int follow_up_records(struct id *id);

#endif
