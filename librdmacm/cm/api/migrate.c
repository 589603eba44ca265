// SPDX-License-Identifier: BSD-2-Clause
/* Moving an id between channels. */
#include <fcntl.h>
#include <stdlib.h>

#include "cm/id/call.h"
#include "cm/id/channel.h"
#include "cm/id/id.h"
#include "common/fd.h"

/*
 * The kernel moves a listener's unread requests to the new channel, but leaves the ids that they
 * announce on the old one, and frees them when that is closed. So the old file stays open for
 * request.c to fetch them from.
 */
static int keep_channel(const struct id *id, struct former_channel **result)
{
	const int fd = fcntl(id->pub.channel->fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return last_error();
	*result = malloc(sizeof(**result));
	if (!*result) {
		fd_close(fd);
		return -ENOMEM;
	}
	**result = (struct former_channel){ .fd = fd };
	return 0;
}

static int move_to(struct id *id, struct rdma_event_channel *channel, bool synchronous)
{
	struct rdma_event_channel *own = id->synchronous ? id->pub.channel : NULL;
	struct former_channel *former = NULL;
	bool drained = false;
	uint32_t events_read;
	int ret = 0;

	if (id->state == ID_LISTENING) {
		drained = !fd_is_readable(id->pub.channel->fd);
		ret = keep_channel(id, &former);
	}
	if (!ret)
		ret = ucma_migrate_id(id_handle(id), channel->fd, &events_read);
	if (ret) {
		id_close_former_channels(&former);
		return ret;
	}

	notices_migrate(&id->notices, channel->fd);
	/* The kernel wakes nobody for the events that it moves. */
	if (!synchronous && id->has_cookie && fd_is_readable(channel->fd))
		notice_wake_readers(&id->notices, channel->fd, id);
	id->pub.channel = channel;
	id->synchronous = synchronous;
	if (former) {
		former->next = id->former_channels;
		id->former_channels = former;
	}
	id_drop_held_event(id);
	channel_close(own);
	id_await_acks(id, &id->events_acked, events_read);

	/* With nothing queued or unacknowledged, no request from an earlier channel is left. */
	if (drained && id->former_channels == former)
		id_close_former_channels(&former->next);
	return 0;
}

static int migrate(struct id *id, struct rdma_event_channel *channel)
{
	int ret;

	if (id->synchronous && (!channel || channel == id->pub.channel))
		return refuse(id, EINVAL, "the id is synchronous already");
	if (id->sleepers)
		return refuse(id, EBUSY, "another thread is waiting in a call on the id");
	if (channel)
		return move_to(id, channel, false);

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

	return id_result(id, id_locked(id, migrate(id, channel)));
}
