/* SPDX-License-Identifier: BSD-2-Clause */
/* The events that wait on a channel, and the counts of those that were read. */
#ifndef SIM_DAEMON_CM_EVENT_H
#define SIM_DAEMON_CM_EVENT_H

#include "sim/daemon/cm/id.h"

struct cm_event {
	struct list_node in_channel;
	struct list_node in_id;
	struct cm_id *id;	    /* for a request, the listener */
	struct cm_id *child;	    /* of a request, unless it is destroyed already */
	uint32_t *membership_count; /* a multicast event is counted there too */
	const char *cause;
	struct ucma_abi_event_resp content;
};

/*
 * Queues an event, whose parameters the caller may then fill in. `cause` is NULL or a constant.
 * Returns NULL if the id cannot have events yet, and without memory.
 */
struct cm_event *event_raise(struct cm_id *id, enum rdma_cm_event_type type, int status,
			     const char *cause);

/* The receiver sees `size` bytes. `data` has that many, or is NULL for zeros. */
void event_set_data(struct cm_event *event, const void *data, size_t size);

/* As the receiver of a request or reply sees them. */
void event_set_terms(struct cm_event *event, const struct terms *senders);

/* -EAGAIN if there is none. */
int event_take(struct cm_channel *channel, struct ucma_abi_event_resp *content);

void event_discard(struct cm_event *event);

/* Moves the id's events behind those of another channel. */
void event_move_all(struct cm_id *id, struct cm_channel *channel);

#endif
