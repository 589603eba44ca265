// SPDX-License-Identifier: BSD-2-Clause
#include "preload/tcp/channels.h"

#include <string.h>

#include "common/fd.h"
#include "common/verbs.h"
#include "preload/base/hidden_fd.h"
#include "preload/base/real.h"
#include "preload/tcp/progress.h"

enum {
	/* After this many CQ events, the loop serves its other descriptors. */
	MOST_EVENTS_AT_ONCE = 32
};

struct device_channel {
	struct list_node node;
	struct watch watch;
	struct ibv_comp_channel
		*channel; /* NULL in a spare, which the loop's events may still name */
};

static struct {
	struct rdma_event_channel *channel;
	struct watch watch;
	cm_event_handler *handler;
} cm;

static struct list devices;

static int watch_channel(int fd, struct watch *watch)
{
	const int ret = fd_set_nonblocking(fd, true);

	return ret ? ret : loop_watch(fd, EPOLLIN, watch);
}

static void read_cm_event(struct watch *watch)
{
	struct rdma_cm_event *event;
	struct cm_event copy;
	int failed;

	(void)watch;
	/* An event can make librdmacm open a device. */
	hidden_fd_begin_opening();
	failed = rdma_get_cm_event(cm.channel, &event);
	hidden_fd_end_opening();
	if (failed) {
		/* The event stays queued, and the loop must not spin on it. */
		if (errno != EAGAIN)
			REAL(poll)(NULL, 0, 1);
		return;
	}
	copy = (struct cm_event){ .id = event->id, .type = event->event, .status = event->status };
	if (event->param.conn.private_data_len >= sizeof(copy.ring))
		memcpy(&copy.ring, event->param.conn.private_data, sizeof(copy.ring));
	rdma_ack_cm_event(event);
	cm.handler(copy.id->context, &copy);
}

static int open_cm_channel(void)
{
	int ret;

	hidden_fd_begin_opening();
	cm.channel = rdma_create_event_channel();
	hidden_fd_end_opening();
	if (!cm.channel)
		return last_error();
	cm.watch.on_ready = read_cm_event;
	ret = watch_channel(cm.channel->fd, &cm.watch);
	if (ret) {
		rdma_destroy_event_channel(cm.channel);
		cm.channel = NULL;
	}
	return ret;
}

int channels_create_id(struct move *move, cm_event_handler *handler, struct rdma_cm_id **id)
{
	const int ret = cm.channel ? 0 : open_cm_channel();

	if (ret)
		return ret;
	cm.handler = handler;
	return rdma_create_id(cm.channel, id, move, RDMA_PS_TCP) ? last_error() : 0;
}

static void read_cq_events(struct watch *watch)
{
	const struct device_channel *device = container_of(watch, struct device_channel, watch);

	for (int i = 0; device->channel && i < MOST_EVENTS_AT_ONCE; i++) {
		struct move *move;
		struct ibv_cq *cq;
		void *context;

		if (ibv_get_cq_event(device->channel, &cq, &context)) {
			/* The channel of a removed device stays readable for ever. */
			if (errno != EAGAIN && errno != EINTR)
				loop_unwatch(device->channel->fd);
			return;
		}
		ibv_ack_cq_events(cq, 1);
		move = context;
		lock_acquire(&move->sock->lock);
		move_on_cq_event(move);
		lock_release(&move->sock->lock);
	}
}

/* NULL finds a spare. */
static struct device_channel *find_device(const struct ibv_context *verbs)
{
	struct device_channel *device;

	list_for_each(device, &devices, node)
		if ((device->channel ? device->channel->context : NULL) == verbs)
			break;
	return device;
}

static struct device_channel *provide_spare(void)
{
	struct device_channel *device = find_device(NULL);

	if (!device && (device = malloc(sizeof(*device)))) {
		*device = (struct device_channel){ .watch = { read_cq_events } };
		list_append(&devices, &device->node);
	}
	return device;
}

static int open_device_channel(struct device_channel *device, struct ibv_context *verbs)
{
	hidden_fd_begin_opening();
	device->channel = comp_channel_create(verbs);
	hidden_fd_end_opening();
	return device->channel ? watch_channel(device->channel->fd, &device->watch)
			       : creation_error();
}

int channels_for_device(struct ibv_context *verbs, struct ibv_comp_channel **channel)
{
	struct device_channel *device = find_device(verbs);
	int ret = 0;

	if (!device) {
		device = provide_spare();
		ret = device ? open_device_channel(device, verbs) : -ENOMEM;
	}
	if (ret)
		channels_close_unused();
	else
		*channel = device->channel;
	return ret;
}

void channels_close_unused(void)
{
	struct device_channel *device;

	list_for_each(device, &devices, node) {
		if (!device->channel || device->channel->refcnt)
			continue;
		loop_unwatch(device->channel->fd);
		ibv_destroy_comp_channel(device->channel);
		device->channel = NULL;
	}
}

static struct device_channel *pop_device(void)
{
	return list_entry(list_pop(&devices), struct device_channel, node);
}

void channels_close(void)
{
	channels_close_unused();
	for (struct device_channel *device; (device = pop_device());)
		free(device);
	if (cm.channel)
		rdma_destroy_event_channel(cm.channel);
	cm.channel = NULL;
}

void channels_close_in_child(void)
{
	for (const struct device_channel *device; (device = pop_device());)
		if (device->channel)
			hidden_fd_close(device->channel->fd);
	if (cm.channel)
		hidden_fd_close(cm.channel->fd);
	cm.channel = NULL;
}
