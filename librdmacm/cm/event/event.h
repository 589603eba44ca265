/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads events from a channel. */
#ifndef CM_EVENT_EVENT_H
#define CM_EVENT_EVENT_H

#include "cm/id/id.h"

/* Call with no lock held. The deadline may be NEVER. */
int event_read(int fd, int64_t deadline, struct event **result);

/* Frees a settled event that the application will never see, and rejects its request. */
void event_discard(struct event *event);

#endif
