// SPDX-License-Identifier: BSD-2-Clause
/* Destroying and migrating ids. */
#include "sim/daemon/cm/internal.h"

/* Releases everything but the id's handle, events and memberships. */
static void retire(struct cm_id *id)
{
	id->stage = STAGE_REMOVED;
	if (id_is_datagram(id))
		sidr_abandon(id);
	else
		connection_abandon(id);
	exchange_end(id, PHASE_NONE);
	port_space_release(id);
	id->place = (struct sim_port_ref){ 0 };
}

static void destroy_alone(struct cm_id *id)
{
	retire(id);
	multicast_leave_all(id);
	while (id->events.first)
		event_discard(list_entry(id->events.first, struct cm_event, in_id));
	if (id->request_event)
		id->request_event->child = NULL;
	id_free(id);
}

void lifetime_destroy(struct cm_id *id)
{
	const struct cm_event *event;

	/* The program never saw the ids of unread requests, so it cannot destroy them. */
	list_for_each(event, &id->events, in_id)
		if (event->child)
			destroy_alone(event->child);
	destroy_alone(id);
}

void lifetime_migrate(struct cm_id *id, struct cm_channel *channel)
{
	event_move_all(id, channel);
	list_remove(&id->channel->ids, &id->in_channel);
	list_append(&channel->ids, &id->in_channel);
	id->channel = channel;
}

void lifetime_close_channel(struct cm_channel *channel)
{
	while (channel->ids.first)
		lifetime_destroy(list_entry(channel->ids.first, struct cm_id, in_channel));
	channel_free(channel);
}

void cm_forget_host(unsigned int host)
{
	for (uint32_t i = 0; i < id_handle_limit(); i++) {
		struct cm_id *id = id_at(i);

		if (id && id->host == host)
			retire(id);
	}
}

void lifetime_remove_device(const struct sim_device *device)
{
	for (uint32_t i = 0; i < id_handle_limit(); i++) {
		struct cm_id *id = id_at(i);

		/* A peer on the same device gets no DREQ, since the device is already absent. */
		if (id && id->place.device == device) {
			event_raise(id, RDMA_CM_EVENT_DEVICE_REMOVAL, 0, "its device was removed");
			retire(id);
		}
	}
}
