// SPDX-License-Identifier: BSD-2-Clause
/* Moving an id between channels. */
#include "cm/event/event.h"
#include "cm/id/parts.h"
#include "common/fd.h"

/*
 * The kernel moves a listener's unread requests to the new channel, but leaves the ids that they
 * announce on the old one, and frees them when that is closed. So the old file stays open for
 * request.c to fetch those ids from.
 */
static int migrate_in_kernel(struct id *id, int new_fd, uint32_t *events_read,
			     struct former_channel **former)
{
	int ret = id->state == ID_LISTENING ? former_channel_add(id, former) : 0;

	if (ret)
		return ret;
	ret = ucma_migrate_id(id_handle(id), new_fd, events_read);
	if (ret && *former)
		former_channel_close(id, *former);
	return ret;
}

static int move_to(struct id *id, struct rdma_event_channel *channel, bool synchronous)
{
	struct rdma_event_channel *own = id->synchronous ? id->pub.channel : NULL;
	const bool drained = id->state == ID_LISTENING && !fd_is_readable(id->pub.channel->fd);
	struct former_channel *former = NULL;
	uint32_t events_read;
	const int ret = migrate_in_kernel(id, channel->fd, &events_read, &former);

	if (ret)
		return ret;
	id_end_peer_watch(id);
	id->pub.channel = channel;
	id->synchronous = synchronous;
	synthetic_events_migrate(id);
	/* The kernel wakes nobody for the events that it moves. */
	if (!synchronous && id->has_cookie && fd_is_readable(channel->fd))
		synthetic_event_wake_readers(id);
	id_drop_current_event(id);
	channel_close(own);
	id_await_acks(id, &id->acks.count, events_read);

	/* With nothing queued or unacknowledged, no request from an earlier channel is left. */
	if (drained && list_entry(id->former_channels.first, struct former_channel, node) == former)
		former_channels_close(id, former);
	return 0;
}

static int move_to_program(struct id *id, struct rdma_event_channel *channel)
{
	struct deadline *deadline = NULL;
	int ret = operation_prepare_migration(id, &deadline);

	if (ret)
		return ret;
	ret = move_to(id, channel, false);
	if (ret)
		deadline_end(deadline);
	return ret;
}

static int migrate(struct id *id, struct rdma_event_channel *channel)
{
	int ret;

	if (id->synchronous && (!channel || channel == id->pub.channel))
		return refuse(id, EINVAL, "the id is synchronous already");
	if (id->sleepers)
		return refuse(id, EBUSY, "another thread is waiting in a call on the id");
	if (channel)
		return move_to_program(id, channel);

	ret = channel_open(&channel);
	if (ret)
		return ret;
	ret = move_to(id, channel, true);
	if (ret)
		channel_close(channel);
	return ret;
}

API int rdma_migrate_id(struct rdma_cm_id *pub, struct rdma_event_channel *channel)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, migrate(id, channel));
}
