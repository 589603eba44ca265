// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/id.h"

#include <assert.h>
#include <stdlib.h>

#include "cm/id/channel.h"
#include "cm/wire/addrinfo_list.h"
#include "common/clock.h"
#include "common/fd.h"
#include "common/fork.h"
#include "common/trace.h"

static_assert(offsetof(struct id, pub) == 0, "id_of() is a cast");
static_assert(offsetof(struct event, pub) == 0, "event_of() is a cast");

/* A wait for acknowledgements that lasts this long is reported as an error. */
#define STUCK_AFTER NS_PER_S

bool id_is_inherited(const struct id *id)
{
	return id->generation != fork_generation();
}

int id_lock(struct id *id)
{
	if (!id)
		return refuse(NULL, EINVAL, "the id is NULL");
	if (id_is_inherited(id))
		return refuse(id, EACCES, "the id is the parent process's");
	lock_acquire(&id->lock);
	return 0;
}

int id_enter(struct id *id)
{
	const int ret = id_lock(id);

	if (ret || id->state != ID_DESTROYED)
		return ret;
	lock_release(&id->lock);
	return refuse(id, EINVAL, "another thread is destroying the id");
}

/* The counts wrap, and after a migration the acknowledgements can run ahead. */
static bool is_behind(uint32_t acked, uint32_t read)
{
	return (int32_t)(read - acked) > 0;
}

int id_leave(struct id *id, int ret)
{
	const bool last = id->ownerless && !id->waiters && !id->sleepers && !id->notices &&
			  !is_behind(id->events_acked, id->events_due);

	if (last)
		id->ownerless = false;
	lock_release(&id->lock);
	if (last)
		id_free(id);
	return ret;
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
		.generation = fork_generation(),
		.timeout = -1,
		.synchronous = !channel,
	};
	sem_init(&id->turn, 0, 1);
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
	addrinfo_free(id->addrinfo);
	free(id->cached);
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
	sem_destroy(&id->turn);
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
	id->has_cookie = true;
	trace_debug(id, "has fd %d, handle %u", id->pub.channel->fd, id->handle);
	*result = id;
	return 0;
}

void id_lend_event(struct id *id, struct event *event)
{
	event->next = id->unacked;
	event->link = &id->unacked;
	if (event->next)
		event->next->link = &event->next;
	id->unacked = event;
}

void id_settle_event(struct id *id, struct event *event)
{
	if (event->link)
		*event->link = event->next;
	if (event->next)
		event->next->link = event->link;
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

	if (!owner || id_lock(owner))
		return;
	if (owner->pub.event == &event->pub)
		owner->pub.event = NULL;
	id_settle_event(owner, event);
	id_leave(owner, 0);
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

static void name_unacked(const struct id *id, enum trace_level level)
{
	for (const struct event *event = id->unacked; event; event = event->next)
		trace(level, id, "waiting until %s (event %p) is given to rdma_ack_cm_event",
		      rdma_event_str(event->pub.event), (const void *)event);
}

static void wait_until_acked(struct id *id, const uint32_t *acked, uint32_t read)
{
	const struct timespec stuck = clock_timespec(clock_ns_after(STUCK_AFTER));
	bool watched = trace_enabled(TRACE_ERROR);

	name_unacked(id, TRACE_INFO);
	while (is_behind(*acked, read))
		if (lock_wait(&id->lock, &id->acked, watched ? &stuck : NULL)) {
			name_unacked(id, TRACE_ERROR);
			watched = false;
		}
}

static void stop_waiting_on_cancel(void *argument)
{
	struct id *id = argument;

	id->waiters--;
	id_leave(id, 0);
}

void id_await_acks(struct id *id, const uint32_t *acked, uint32_t read)
{
	if (!is_behind(*acked, read))
		return;
	id->waiters++;
	pthread_cleanup_push(stop_waiting_on_cancel, id);
	wait_until_acked(id, acked, read);
	pthread_cleanup_pop(0);
	id->waiters--;
}

static void wake_up(struct id *id)
{
	lock_acquire(&id->lock);
	if (!--id->sleepers && id->state == ID_DESTROYED)
		notices_cancel(&id->notices);
}

static void wake_up_on_cancel(void *id)
{
	wake_up(id);
	id_leave(id, 0);
}

int id_sleep(struct id *id, int (*wait)(void *argument), void *argument)
{
	int ret;

	id->sleepers++;
	lock_release(&id->lock);
	pthread_cleanup_push(wake_up_on_cancel, id);
	ret = wait(argument);
	pthread_cleanup_pop(0);
	wake_up(id);
	return ret;
}

void id_distrust_path(const struct id *id)
{
	if (id->cached)
		path_cache_drop(&id->cached->key);
}

static int destroy_locked(struct id *id)
{
	const struct posting alarm = { .type = RDMA_CM_EVENT_INTERNAL };
	const int ret = ucma_destroy_id(id_handle(id), &id->events_due);

	/* The kernel may still name this id in an event, so its memory has to stay. */
	if (ret)
		return ret;
	if (id->state == ID_CONNECTING)
		id_distrust_path(id);
	id->state = ID_DESTROYED;
	id->ownerless = true;
	notices_cancel(&id->notices);
	if (id->synchronous && id->sleepers)
		notice_post(&id->notices, id->pub.channel->fd, id, alarm);
	id_drop_held_event(id);
	id_await_acks(id, &id->events_acked, id->events_due);
	return 0;
}

int id_destroy(struct id *id)
{
	return id_locked(id, destroy_locked(id));
}
