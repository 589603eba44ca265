// SPDX-License-Identifier: BSD-2-Clause
/* The events that wait on a channel, and the counts of those that were read. */
#include "sim/daemon/cm/internal.h"

#include <stdlib.h>
#include <string.h>

static struct cm_event *queue(struct cm_id *id)
{
	struct cm_event *event = calloc(1, sizeof(*event));

	if (event) {
		event->id = id;
		list_append(&id->events, &event->in_id);
		channel_add_event(id->channel, &event->in_channel);
		id->channel->account->events++;
	}
	return event;
}

struct cm_event *event_raise(struct cm_id *id, enum rdma_cm_event_type type, int status,
			     const char *cause)
{
	const bool is_request = type == RDMA_CM_EVENT_CONNECT_REQUEST;
	struct cm_event *event = id->uid || is_request ? queue(id) : NULL;

	if (event) {
		event->cause = cause;
		event->content.uid = id->uid;
		event->content.id = id->handle;
		event->content.event = type;
		event->content.status = (uint32_t)status;
		id->unread_requests += is_request;
	}
	return event;
}

void event_set_data(struct cm_event *event, const void *data, size_t size)
{
	struct ucma_abi_conn_param *conn = &event->content.param.conn;
	struct ucma_abi_ud_param *ud = &event->content.param.ud;
	const bool is_datagram = id_is_datagram(event->id);

	if (data)
		memcpy(is_datagram ? ud->private_data : conn->private_data, data, size);
	*(is_datagram ? &ud->private_data_len : &conn->private_data_len) = (uint8_t)size;
}

void event_set_params(struct cm_event *event, const struct conn_params *sent)
{
	struct ucma_abi_conn_param *conn = &event->content.param.conn;

	conn->qp_num = sent->qp_num;
	conn->srq = sent->srq;
	conn->responder_resources = sent->initiator_depth;
	conn->initiator_depth = sent->responder_resources;
	conn->flow_control = sent->flow_control;
	conn->retry_count = sent->retry_count;
	conn->rnr_retry_count = sent->rnr_retry_count;
	event->content.ece = sent->ece;
}

void event_discard(struct cm_event *event)
{
	struct cm_id *id = event->id;

	if (event->child)
		event->child->request_event = NULL;
	id->unread_requests -= event->content.event == RDMA_CM_EVENT_CONNECT_REQUEST;
	id->channel->account->events--;
	list_remove(&id->events, &event->in_id);
	channel_remove_event(id->channel, &event->in_channel);
	free(event);
}

int event_take(struct cm_channel *channel, struct ucma_abi_event_resp *content)
{
	struct cm_event *event = list_entry(channel->events.first, struct cm_event, in_channel);

	if (!event)
		return -EAGAIN;
	*content = event->content;
	if (event->cause)
		cause_set("%s", event->cause);
	event->id->events_read++;
	if (event->membership_count)
		++*event->membership_count;
	event_discard(event);
	return 0;
}

void event_move_all(struct cm_id *id, struct cm_channel *channel)
{
	struct cm_event *event;

	list_for_each(event, &id->events, in_id) {
		channel_remove_event(id->channel, &event->in_channel);
		channel_add_event(channel, &event->in_channel);
	}
}
