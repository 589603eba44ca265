// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/channel.h"

#include <stdlib.h>

#include "cm/device/device.h"
#include "cm/kernel/ucma_node.h"
#include "common/api.h"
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
	return 0;
}

void channel_close(struct rdma_event_channel *channel)
{
	if (!channel)
		return;
	fd_close(channel->fd);
	free(channel);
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
