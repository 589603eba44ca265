// SPDX-License-Identifier: BSD-2-Clause
#include "event.h"

#include <stdlib.h>

#include "ece.h"
#include "group.h"
#include "kern_attr.h"
#include "qkey.h"
#include "qp_state.h"
#include "query.h"
#include "request.h"
#include "util/api.h"

static const void *keep_private_data(struct event *event, const uint8_t *data, uint8_t size)
{
	return size ? memcpy(event->private_data, data, size) : NULL;
}

static void decode_conn_param(struct event *event, const struct ucma_abi_conn_param *from)
{
	struct rdma_conn_param *to = &event->pub.param.conn;

	to->private_data = keep_private_data(event, from->private_data, from->private_data_len);
	to->private_data_len = from->private_data_len;
	to->responder_resources = from->responder_resources;
	to->initiator_depth = from->initiator_depth;
	to->flow_control = from->flow_control;
	to->retry_count = from->retry_count;
	to->rnr_retry_count = from->rnr_retry_count;
	to->srq = from->srq;
	to->qp_num = from->qp_num;
}

static void decode_ud_param(struct event *event, const struct ucma_abi_ud_param *from)
{
	struct rdma_ud_param *to = &event->pub.param.ud;

	to->private_data = keep_private_data(event, from->private_data, from->private_data_len);
	to->private_data_len = from->private_data_len;
	to->ah_attr = ah_attr_from_kernel(&from->ah_attr);
	to->qp_num = from->qp_num;
	to->qkey = from->qkey;
}

/* Returns false for an event that names no owner, which nobody could acknowledge. */
static bool decode(struct event *event, const struct ucma_abi_event_resp *raw)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's cookie is our pointer */
	void *owner = (void *)(uintptr_t)raw->uid;

	if (!owner)
		return false;
	/* Programs read the private data as a string or a struct, beyond its length. */
	memset(event, 0, sizeof(*event));
	event->pub.event = raw->event;
	event->pub.status = (int)raw->status;
	if (raw->event == RDMA_CM_EVENT_MULTICAST_JOIN ||
	    raw->event == RDMA_CM_EVENT_MULTICAST_ERROR) {
		event->membership = owner;
		event->owner = event->membership->id;
	} else {
		event->owner = owner;
	}
	event->pub.id = &event->owner->pub;

	if (id_is_datagram(event->owner))
		decode_ud_param(event, &raw->param.ud);
	else
		decode_conn_param(event, &raw->param.conn);
	if (event->membership) {
		event->pub.param.ud.private_data = event->membership->context;
		event->pub.param.ud.private_data_len = 0;
	}
	return true;
}

static void fail_as(struct event *event, enum rdma_cm_event_type type, int ret)
{
	if (ret) {
		event->pub.event = type;
		event->pub.status = ret;
	}
}

static int on_addr_resolved(struct id *id)
{
	const int ret = query_addresses(id);

	if (ret)
		return ret;
	if (!id->device)
		return refuse(id, ENODEV, "the address resolved to no device");
	return id->device->is_iwarp ? 0 : query_gids(id);
}

static int on_route_resolved(struct id *id)
{
	return id->device && id->device->is_iwarp ? 0 : query_paths(id);
}

static int finish_connecting(struct id *id)
{
	int ret = ece_apply_reply(id);

	if (!ret)
		ret = qp_connect(id, NULL);
	if (!ret && id->local_ece.vendor_id)
		ret = ece_read_offer(id, id->pub.qp);
	if (!ret)
		ret = ucma_confirm(id_handle(id));
	if (ret)
		qp_fail(id);
	id->state = ret ? ID_FAILED : ID_CONNECTED;
	return ret;
}

static void on_reply(struct id *id, struct event *event, const struct ucma_abi_event_resp *raw)
{
	ece_store_remote(id, raw->ece);
	id->state = ID_REPLIED;
	if (id->pub.qp) {
		event->pub.event = RDMA_CM_EVENT_ESTABLISHED;
		fail_as(event, RDMA_CM_EVENT_CONNECT_ERROR, finish_connecting(id));
	}
}

/* A qkey other than the expected one is reported as the kernel reports it. */
static void on_service_found(struct id *id, struct event *event)
{
	struct rdma_ud_param *service = &event->pub.param.ud;
	const int ret = qkey_adopt(id, service->qkey);

	fail_as(event, RDMA_CM_EVENT_ADDR_ERROR, ret);
	if (ret)
		*service = (struct rdma_ud_param){ .private_data = service->private_data,
						   .private_data_len = service->private_data_len };
}

static bool on_request(struct id *listener, struct event *event,
		       const struct ucma_abi_event_resp *raw)
{
	struct id *child;

	if (request_take(listener, raw, &event->pub.param.conn, &child))
		return false;
	event->pub.listen_id = &listener->pub;
	event->pub.id = &child->pub;
	return true;
}

/* Returns whether the application gets to see the event. Needs the id's lock. */
static bool follow_up(struct id *id, struct event *event, const struct ucma_abi_event_resp *raw)
{
	if (event->pub.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return on_request(id, event, raw);
	/* Another thread is waiting for this event to be done with. */
	if (id->state == ID_DESTROYED || (event->membership && event->membership->leaving))
		return false;

	switch (event->pub.event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		fail_as(event, RDMA_CM_EVENT_ADDR_ERROR, on_addr_resolved(id));
		if (!event->pub.status)
			id->route_state = ROUTE_WANTED;
		break;
	case RDMA_CM_EVENT_ROUTE_ERROR:
		id->route_state = ROUTE_WANTED;
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		id->route_state = ROUTE_WITH_KERNEL;
		fail_as(event, RDMA_CM_EVENT_ROUTE_ERROR, on_route_resolved(id));
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		on_reply(id, event, raw);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (id->state == ID_CONNECTING || id->state == ID_ACCEPTED)
			id->state = ID_CONNECTED;
		on_service_found(id, event);
		break;
	case RDMA_CM_EVENT_REJECTED:
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_CONNECT_ERROR:
		if (id->state == ID_FAILED)
			return false;
		if (event->pub.event == RDMA_CM_EVENT_REJECTED)
			qp_fail(id);
		if (id->state > ID_LISTENING)
			id->state = ID_CLOSED;
		break;
	case RDMA_CM_EVENT_UNREACHABLE:
		/* Later on it only says that a RoCE peer's MAC address has changed. */
		if (id->state == ID_CONNECTING || id->state == ID_ACCEPTED)
			id->state = ID_CLOSED;
		break;
	case RDMA_CM_EVENT_MULTICAST_JOIN:
		fail_as(event, RDMA_CM_EVENT_MULTICAST_ERROR,
			group_attach(event->membership, &event->pub.param.ud.ah_attr));
		break;
	default:
		break;
	}
	return true;
}

static void trace_event(const struct event *event, bool visible)
{
	trace(visible && event->pub.status ? TRACE_ERROR : TRACE_INFO, event->pub.id,
	      "%s%s, status %d, local %s, peer %s", visible ? "" : "hidden ",
	      rdma_event_str(event->pub.event), event->pub.status,
	      sockaddr_format(rdma_get_local_addr(event->pub.id)).text,
	      sockaddr_format(rdma_get_peer_addr(event->pub.id)).text);
}

static bool process_notice(struct event *event, struct notice *notice)
{
	struct id *id = notice->owner;
	bool visible;

	*event = (struct event){
		.pub = { .id = &id->pub, .event = notice->type, .status = notice->status },
		.owner = id,
	};
	lock_acquire(&id->lock);
	visible = notice_take(&id->notices, id->pub.channel->fd, notice);
	/* The kernel charged the hidden id, but it is this one that must await the acknowledgement.
	 */
	if (visible) {
		id->events_acked--;
		trace_event(event, true);
	}
	pthread_cond_broadcast(&id->acked);
	lock_release(&id->lock);
	return visible;
}

static bool process(struct event *event, const struct ucma_abi_event_resp *raw)
{
	struct notice *notice = notice_from_cookie(raw->uid);
	struct id *id;
	bool visible;

	if (notice)
		return process_notice(event, notice);
	if (!decode(event, raw)) {
		trace_error(NULL, "dropped %s, which has no owner", rdma_event_str(raw->event));
		return false;
	}
	id = event->owner;

	lock_acquire(&id->lock);
	visible = follow_up(id, event, raw);
	trace_event(event, visible);
	if (!visible)
		id_settle_event(id, event);
	lock_release(&id->lock);
	return visible;
}

static int read_visible(int fd, struct event *event)
{
	struct ucma_abi_event_resp raw;
	int ret;

	do
		ret = ucma_get_event(fd, &raw);
	while (!ret && !process(event, &raw));
	return ret;
}

int event_read(int fd, struct event **result)
{
	/* Allocated first, so that no event is lost for want of memory. */
	struct event *event = malloc(sizeof(*event));
	int ret;

	if (!event)
		return -ENOMEM;
	pthread_cleanup_push(free, event);
	ret = read_visible(fd, event);
	pthread_cleanup_pop(ret);
	if (!ret)
		*result = event;
	return ret;
}

int event_error(const struct rdma_cm_event *event)
{
	if (event->status && event->event == RDMA_CM_EVENT_REJECTED)
		return -ECONNREFUSED;
	return event->status > 0 ? -event->status : event->status;
}

int event_conclude(struct id *id, int ret)
{
	struct event *event;
	int fd;

	if (ret || !id->synchronous)
		return id_leave(id, ret);

	/* Only now, since the call's arguments may have pointed into the previous event. */
	id_drop_held_event(id);
	fd = id->pub.channel->fd;
	id_leave(id, 0);

	ret = event_read(fd, &event);
	if (ret)
		return ret;

	/* The program may have put another id on this one's channel. */
	if (event->owner != id)
		event_settle(event);

	lock_acquire(&id->lock);
	id_drop_held_event(id);
	id->pub.event = &event->pub;
	return id_leave(id, event_error(&event->pub));
}

API int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	struct event *taken = NULL;
	const int ret = channel && event ? event_read(channel->fd, &taken) : -EINVAL;

	if (ret)
		return api_result(NULL, ret);
	*event = &taken->pub;
	return api_result(taken->pub.id, 0);
}
