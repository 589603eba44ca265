// SPDX-License-Identifier: BSD-2-Clause
#include "id.h"

#include <assert.h>
#include <stdlib.h>

#include "channel.h"
#include "util/api.h"
#include "util/fd.h"

static_assert(offsetof(struct id, pub) == 0, "id_of() is a cast");
static_assert(offsetof(struct event, pub) == 0, "event_of() is a cast");

int id_enter(struct id *id)
{
	if (!id)
		return refuse(NULL, EINVAL, "the id is NULL");
	lock_acquire(&id->lock);
	if (id->state == ID_DESTROYED)
		return id_leave(id, refuse(id, EINVAL, "another thread is destroying the id"));
	return 0;
}

int id_need_device(const struct id *id)
{
	if (id->device)
		return 0;
	return refuse(id, EINVAL, "the id has no device yet: bind or resolve an address first");
}

enum ibv_qp_type id_default_qp_type(enum rdma_port_space ps)
{
	return ps == RDMA_PS_UDP || ps == RDMA_PS_IPOIB ? IBV_QPT_UD : IBV_QPT_RC;
}

int id_alloc(struct rdma_event_channel *channel, void *context, enum rdma_port_space ps,
	     enum ibv_qp_type qp_type, struct id **result)
{
	struct id *id = malloc(sizeof(*id));
	int ret = 0;

	if (!id)
		return -ENOMEM;
	*id = (struct id){
		.pub = { .channel = channel, .context = context, .ps = ps, .qp_type = qp_type },
		.lock = LOCK_INITIALIZER,
		.acked = PTHREAD_COND_INITIALIZER,
		.pins = 1,
		.synchronous = !channel,
	};
	if (id->synchronous)
		ret = channel_open(&id->pub.channel);
	if (ret)
		free(id);
	else
		*result = id;
	return ret;
}

void id_close_former_channels(struct former_channel **list)
{
	while (*list) {
		struct former_channel *former = *list;

		*list = former->next;
		fd_close(former->fd);
		free(former);
	}
}

void id_free(struct id *id)
{
	while (id->memberships) {
		struct membership *membership = id->memberships;

		id->memberships = membership->next;
		free(membership);
	}
	id_close_former_channels(&id->former_channels);
	if (id->synchronous)
		channel_close(id->pub.channel);
	if (id->device)
		device_put(id->device);
	free(id->child_qp_attr);
	free(id->connect_prefix);
	id_unpin(id);
}

void id_pin(struct id *id)
{
	atomic_fetch_add(&id->pins, 1);
}

void id_unpin(struct id *id)
{
	if (atomic_fetch_sub(&id->pins, 1) > 1)
		return;
	pthread_cond_destroy(&id->acked);
	pthread_mutex_destroy(&id->lock.mutex);
	free(id);
}

int id_create(struct rdma_event_channel *channel, void *context, enum rdma_port_space ps,
	      enum ibv_qp_type qp_type, struct id **result)
{
	struct id *id;
	int ret;

	if (ps != RDMA_PS_TCP && ps != RDMA_PS_UDP && ps != RDMA_PS_IB && ps != RDMA_PS_IPOIB)
		return refuse(NULL, EINVAL, "%#x is not a port space", ps);
	ret = id_alloc(channel, context, ps, qp_type, &id);
	if (ret)
		return ret;

	ret = ucma_create_id(id->pub.channel->fd, id, ps, qp_type, &id->handle);
	if (ret) {
		id_free(id);
		return ret;
	}
	trace_debug(id, "has fd %d, handle %u", id->pub.channel->fd, id->handle);
	*result = id;
	return 0;
}

void id_settle_event(struct id *id, struct event *event)
{
	if (event->membership)
		event->membership->events_acked++;
	event->membership = NULL;
	event->owner = NULL;
	id->events_acked++;
	pthread_cond_broadcast(&id->acked);
}

void event_settle(struct event *event)
{
	struct id *owner = event->owner;

	if (!owner)
		return;
	lock_acquire(&owner->lock);
	if (owner->pub.event == &event->pub)
		owner->pub.event = NULL;
	id_settle_event(owner, event);
	lock_release(&owner->lock);
}

/* A held event is the id's own, or else settled already. */
void id_drop_held_event(struct id *id)
{
	struct event *event = event_of(id->pub.event);

	if (!event)
		return;
	id->pub.event = NULL;
	if (event->owner)
		id_settle_event(id, event);
	free(event);
}

void id_await_acks(struct id *id, const uint32_t *acked, uint32_t read)
{
	id->waiters++;
	/* The counts wrap, and after a migration the acknowledgements can run ahead. */
	while ((int32_t)(read - *acked) > 0) {
		trace_info(id, "waiting for %u events to be acknowledged", read - *acked);
		lock_wait(&id->lock, &id->acked);
	}
	id->waiters--;
	pthread_cond_broadcast(&id->acked);
}

static int destroy_locked(struct id *id)
{
	uint32_t events_read;
	const int ret = ucma_destroy_id(id_handle(id), &events_read);

	/* The kernel may still name this id in an event, so its memory has to stay. */
	if (ret)
		return ret;
	id->state = ID_DESTROYED;
	notices_cancel(&id->notices, id->pub.channel->fd);
	while (id->notices)
		lock_wait(&id->lock, &id->acked);
	id_drop_held_event(id);
	id_await_acks(id, &id->events_acked, events_read);
	/* The last acknowledgement may have woken a migration, which has yet to take the lock. */
	while (id->waiters)
		lock_wait(&id->lock, &id->acked);
	return 0;
}

int id_destroy(struct id *id)
{
	const int ret = id_locked(id, destroy_locked(id));

	if (!ret)
		id_free(id);
	return ret;
}

API int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
		       enum rdma_port_space ps)
{
	struct id *created = NULL;
	const int ret =
		id ? id_create(channel, context, ps, id_default_qp_type(ps), &created) : -EINVAL;

	if (!ret)
		*id = &created->pub;
	return api_result(created, ret);
}

API int rdma_destroy_id(struct rdma_cm_id *id)
{
	/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the address only labels the trace */
	return api_result(id, id_destroy(id_of(id)));
}

API int rdma_ack_cm_event(struct rdma_cm_event *event)
{
	const struct rdma_cm_id *id;

	if (!event)
		return api_result(NULL, -EINVAL);
	id = event->id;
	event_settle(event_of(event));
	free(event);
	return api_result(id, 0);
}

API __be16 rdma_get_src_port(struct rdma_cm_id *id)
{
	return id ? sockaddr_port(&id->route.addr.src_addr) : 0;
}

API __be16 rdma_get_dst_port(struct rdma_cm_id *id)
{
	return id ? sockaddr_port(&id->route.addr.dst_addr) : 0;
}
