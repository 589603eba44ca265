// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/parts.h"

#include <fcntl.h>
#include <stdlib.h>

#include "common/fd.h"

int channel_open(struct rdma_event_channel **channel)
{
	const int ret = devices_init();
	const int fd = ret ? ret : ucma_node_open();

	if (fd < 0)
		return fd;
	*channel = malloc(sizeof(**channel));
	if (!*channel) {
		fd_close(fd);
		return -ENOMEM;
	}
	(*channel)->fd = fd;
	deadlines_read_default();
	return 0;
}

void channel_close(struct rdma_event_channel *channel)
{
	if (!channel)
		return;
	fd_close(channel->fd);
	free(channel);
}

int former_channel_add(struct id *id, struct former_channel **added)
{
	const int fd = fcntl(id->pub.channel->fd, F_DUPFD_CLOEXEC, 0);

	if (fd < 0)
		return last_error();
	*added = malloc(sizeof(**added));
	if (!*added) {
		fd_close(fd);
		return -ENOMEM;
	}
	(*added)->fd = fd;
	list_prepend(&id->former_channels, &(*added)->node);
	return 0;
}

void former_channel_close(struct id *id, struct former_channel *former)
{
	list_remove(&id->former_channels, &former->node);
	fd_close(former->fd);
	free(former);
}

void former_channels_close(struct id *id, const struct former_channel *kept)
{
	for (struct list_node *node = id->former_channels.first; node;) {
		struct former_channel *former = container_of(node, struct former_channel, node);

		node = node->next;
		if (former != kept)
			former_channel_close(id, former);
	}
}

void listener_reject(const struct id *listener, struct ucma_handle handle)
{
	const struct former_channel *former;
	uint32_t events_read;

	if (!ucma_destroy_id(handle, &events_read))
		return;
	list_for_each(former, &listener->former_channels, node) {
		handle.fd = former->fd;
		if (!ucma_destroy_id(handle, &events_read))
			return;
	}
}

API struct rdma_event_channel *rdma_create_event_channel(void)
{
	struct rdma_event_channel *channel = NULL;

	api_result(NULL, channel_open(&channel));
	return channel;
}

API void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
	channel_close(channel);
	api_result(NULL, 0);
}
