// SPDX-License-Identifier: BSD-2-Clause
#include "cm/id/id.h"

#include <assert.h>
#include <stdlib.h>

#include "cm/id/parts.h"
#include "cm/wire/wire.h"
#include "common/fork.h"

static_assert(offsetof(struct id, pub) == 0, "id_of() is a cast");
static_assert(offsetof(struct event, pub) == 0, "event_of() is a cast");
#ifdef __x86_64__
static_assert(sizeof(struct id) <= 1024 - sizeof(size_t), "an id takes 1 KiB of the heap");
#endif

/* A wait for acknowledgements that lasts this long is reported as an error. */
#define STUCK_AFTER NS_PER_S

enum ibv_qp_type id_default_qp_type(enum rdma_port_space ps)
{
	return ps == RDMA_PS_UDP || ps == RDMA_PS_IPOIB ? IBV_QPT_UD : IBV_QPT_RC;
}

int id_alloc(struct rdma_event_channel *channel, void *context, enum rdma_port_space ps,
	     enum ibv_qp_type qp_type, struct id **result)
{
	struct id *id = malloc(sizeof(*id));
	int ret;

	if (!id)
		return -ENOMEM;
	*id = (struct id){
		.pub = { .channel = channel, .context = context, .ps = ps, .qp_type = qp_type },
		.references = 1,
		.generation = fork_generation(),
		.synchronous = !channel,
		.timeout = -1,
	};
	ret = channel ? 0 : channel_open(&id->pub.channel);
	if (ret) {
		free(id);
		return ret;
	}
	sem_init(&id->wait.turn, 0, 1);
	*result = id;
	return 0;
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
		id_put(id);
		return ret;
	}
	id->has_cookie = true;
	trace_debug(id, "has fd %d, handle %u", id->pub.channel->fd, id->handle);
	*result = id;
	return 0;
}

/* May be called more than once. */
static void close_channels_and_device(struct id *id)
{
	if (!list_is_empty(&id->former_channels))
		former_channels_close(id, NULL);
	if (id->synchronous) {
		channel_close(id->pub.channel);
		id->pub.channel = NULL;
	}
	if (id->device)
		device_put(id->device);
	id->device = NULL;
}

/* A background job may keep a destroyed id's memory for long, but not its descriptors. */
void id_close_if_unused(struct id *id)
{
	if (!id->sleepers && list_is_empty(&id->synthetic_events))
		close_channels_and_device(id);
}

void id_free(struct id *id)
{
	struct list_node *node;

	close_channels_and_device(id);
	while ((node = list_pop(&id->memberships)))
		free(container_of(node, struct membership, node));
	addrinfo_free(id->lookup.result);
	free(id->lookup.service);
	free(id->route.cached);
	free(id->conn.prefix);
	free(id->child_qp_attr);
	sem_destroy(&id->wait.turn);
	free(id);
}

/* In a child of fork(), an inherited id's lock may be held for ever, and its QP is the parent's. */
static bool is_inherited(const struct id *id)
{
	return id->generation != fork_generation();
}

static inline bool is_usable(const struct id *id)
{
	return id && !is_inherited(id);
}

COLD static int refuse_unusable(const struct id *id)
{
	if (!id)
		return refuse(NULL, EINVAL, "the id is NULL");
	return refuse(id, EACCES, "the id is the parent process's");
}

COLD static int refuse_destroyed(const struct id *id)
{
	return refuse(id, EINVAL, "another thread is destroying the id");
}

static ALWAYS_INLINE bool enter(const char *call, struct id *id)
{
	if (!is_usable(id)) {
		api_finish(call, id, refuse_unusable(id));
		return false;
	}
	id_lock(id);
	return true;
}

bool call_enter_for_cleanup_as(const char *call, struct id *id)
{
	return enter(call, id);
}

bool call_enter_as(const char *call, struct id *id)
{
	if (!enter(call, id))
		return false;
	if (!id_is_destroyed(id))
		return true;
	call_leave_as(call, id, refuse_destroyed(id));
	return false;
}

COLD static int leave_with_result(const char *call, struct id *id, int ret)
{
	if (trace_enabled(ret ? TRACE_ERROR : TRACE_INFO)) {
		const struct ends_text addresses = sockaddr_format_ends(&id->pub.route.addr);

		id_unlock(id);
		api_trace(call, id, addresses.text, ret);
	} else {
		id_unlock(id);
	}
	return api_errno(ret);
}

int call_leave_as(const char *call, struct id *id, int ret)
{
	if (ret || trace_enabled(TRACE_INFO))
		return leave_with_result(call, id, ret);
	id_unlock(id);
	return 0;
}

int call_fail_as(const char *call, struct id *id, int ret)
{
	if (!is_usable(id) || !trace_enabled(TRACE_ERROR))
		return api_finish(call, id, ret);
	id_lock(id);
	return call_leave_as(call, id, ret);
}

void id_distrust_path(const struct id *id)
{
	if (id->route.cached)
		path_cache_drop(&id->route.cached->key);
}

/* The counts wrap, and after a migration the acknowledgements can run ahead. */
static bool is_behind(uint32_t acked, uint32_t read)
{
	return (int32_t)(read - acked) > 0;
}

/* The last acknowledgement finishes the job, because the destroying thread may be cancelled. */
static void finish_destroying(struct id *id)
{
	if (id->state == ID_DESTROYING && !is_behind(id->acks.count, id->acks.due))
		id_set_state(id, ID_DESTROYED);
}

static ALWAYS_INLINE void count_ack(struct id *id, struct event *event)
{
	list_remove(&id->acks.unacked, &event->node);
	if (event->membership)
		event->membership->events_acked++;
	event->membership = NULL;
	event->owner = NULL;
	id->acks.count++;
	condition_signal(&id->acks.changed);
}

void id_count_ack(struct id *id, struct event *event)
{
	count_ack(id, event);
	finish_destroying(id);
}

/* Takes over a lock that was acquired briefly. */
COLD static void unlock_destroyed(struct id *id)
{
	id_get(id);
	id->lock.cancel_state = cancel_disable();
	finish_destroying(id);
	id_unlock(id);
}

void event_count_ack(struct event *event)
{
	struct id *owner = event->owner;

	if (!owner)
		return;
	if (is_inherited(owner)) {
		refuse_unusable(owner);
		return;
	}
	/* The event keeps its owner alive, and only a destroyed id has anything to close. */
	lock_acquire_briefly(&owner->lock);
	if (owner->pub.event == &event->pub)
		owner->pub.event = NULL;
	count_ack(owner, event);
	if (id_is_destroyed(owner))
		unlock_destroyed(owner);
	else
		lock_release_briefly(&owner->lock);
}

/* pub.event is either the id's own event, or one that has been acknowledged already. */
void id_drop_current_event(struct id *id)
{
	struct event *event = event_of(id->pub.event);

	if (!event)
		return;
	id->pub.event = NULL;
	if (event->owner)
		id_count_ack(id, event);
	free(event);
}

static void trace_unacked(const struct id *id, enum trace_level level)
{
	const struct event *event;

	list_for_each(event, &id->acks.unacked, node)
		trace(level, id, "waiting until %s (event %p) is given to rdma_ack_cm_event",
		      rdma_event_str(event->pub.event), (const void *)event);
}

static void wait_until_acked(struct id *id, const uint32_t *acked, uint32_t read)
{
	const int64_t stuck = clock_ns_after(STUCK_AFTER);
	bool watched = trace_enabled(TRACE_ERROR);

	trace_unacked(id, TRACE_INFO);
	while (is_behind(*acked, read))
		if (lock_wait(&id->lock, &id->acks.changed, watched ? stuck : NEVER)) {
			trace_unacked(id, TRACE_ERROR);
			watched = false;
		}
}

static void unlock_on_cancel(void *id)
{
	id_unlock(id);
}

void id_await_acks(struct id *id, const uint32_t *acked, uint32_t read)
{
	if (!is_behind(*acked, read))
		return;
	pthread_cleanup_push(unlock_on_cancel, id);
	wait_until_acked(id, acked, read);
	pthread_cleanup_pop(0);
}

static void wake_up(struct id *id)
{
	lock_acquire(&id->lock);
	/* The event that id_destroy() posted to wake the sleepers may be unread. */
	if (!--id->sleepers && id_is_destroyed(id))
		synthetic_events_cancel(id);
}

static void wake_up_on_cancel(void *id)
{
	wake_up(id);
	id_unlock(id);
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

int id_destroy(struct id *id)
{
	const struct event_payload wake_up_call = { .type = RDMA_CM_EVENT_INTERNAL };
	int ret;

	if (id_is_destroyed(id))
		return refuse_destroyed(id);
	/* After a failure the kernel may still name the id in an event, so its memory stays. */
	ret = ucma_destroy_id(id_handle(id), &id->acks.due);
	if (ret)
		return ret;

	id_set_state(id, ID_DESTROYING);
	id_end_peer_watch(id);
	if (!list_is_empty(&id->deadlines))
		deadlines_end(id, NULL);
	if (!list_is_empty(&id->returned_events))
		returned_events_drop(id, NULL);
	if (!list_is_empty(&id->synthetic_events))
		synthetic_events_cancel(id);
	if (id->synchronous && id->sleepers)
		synthetic_event_post(id, wake_up_call);
	id_drop_current_event(id);
	finish_destroying(id);
	if (id->state != ID_DESTROYED)
		id_await_acks(id, &id->acks.count, id->acks.due);
	return 0;
}

void id_discard(struct id *id)
{
	id_lock(id);
	id_destroy(id);
	id_unlock(id);
}
