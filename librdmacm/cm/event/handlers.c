// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/event.h"

#include "cm/event/route.h"
#include "cm/id/parts.h"
#include "cm/qp/qp.h"
#include "cm/wire/wire.h"

static void fail_as(struct event *event, enum rdma_cm_event_type type, int ret)
{
	if (ret) {
		event->pub.event = type;
		event->pub.status = ret;
	}
}

static int on_addr_resolved(struct id *id, int family)
{
	const int ret = query_resolved(id, family);

	if (!ret && !id->device)
		return refuse(id, ENODEV, "the address resolved to no device");
	return ret;
}

/* A rejection by the peer's program proves the path. Any other may come from a wrong port. */
static bool blames_path(const struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_REJECTED)
		return event->status != UCMA_REJECT_CONSUMER;
	return event->event == RDMA_CM_EVENT_UNREACHABLE ||
	       event->event == RDMA_CM_EVENT_CONNECT_ERROR;
}

NOINLINE static int confirm_connection(struct id *id)
{
	int ret = ece_apply_reply(id);

	if (ret)
		return ret;
	ret = qp_connect(id, NULL);
	if (ret)
		return ret;
	ret = id->ece.local.vendor_id ? ece_read_offer(id, id->pub.qp) : 0;
	return ret ? ret : ucma_confirm(id_handle(id));
}

static void on_reply(struct id *id, struct event *event, const struct ucma_abi_event_resp *raw)
{
	int ret;

	ece_store_remote(id, raw->ece);
	id_set_state(id, ID_REPLIED);
	if (!id->pub.qp)
		return;

	ret = confirm_connection(id);
	if (ret)
		qp_fail(id);
	id_set_state(id, ret ? ID_FAILED : ID_CONNECTED);
	event->pub.event = RDMA_CM_EVENT_ESTABLISHED;
	fail_as(event, RDMA_CM_EVENT_CONNECT_ERROR, ret);
}

/* A qkey other than the expected one is reported as the kernel reports it. */
NOINLINE static void on_service_found(struct id *id, struct event *event)
{
	struct rdma_ud_param *service = &event->pub.param.ud;
	const int ret = qkey_adopt(id, service->qkey);

	fail_as(event, RDMA_CM_EVENT_ADDR_ERROR, ret);
	if (ret)
		*service = (struct rdma_ud_param){ .private_data = service->private_data,
						   .private_data_len = service->private_data_len };
}

/* Only the program can fix exhaustion, so the reader fails with it, as accept(2) would. */
NOINLINE static int on_request(struct id *listener, struct event *event,
			       const struct ucma_abi_event_resp *raw)
{
	struct id *child;
	const int ret = request_take(listener, raw, &event->pub.param.conn, &child);

	if (ret)
		return is_exhaustion(ret) ? ret : EVENT_HIDDEN;
	event->pub.listen_id = &listener->pub;
	event->pub.id = &child->pub;
	return 0;
}

/* The kernel would refuse to repeat the operation, so a second call only reruns the handler. */
static void finish_operation(struct id *id, struct event *event, enum rdma_cm_event_type failure,
			     int ret)
{
	fail_as(event, failure, ret);
	operation_set_unfinished(id, ret != 0);
}

int handle_event(struct id *id, struct event *event, const struct ucma_abi_event_resp *raw)
{
	if (event->pub.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return on_request(id, event, raw);
	if (event->pub.event == RDMA_CM_EVENT_DEVICE_REMOVAL && id->device)
		device_note_removal(id->device);
	/* A thread that is destroying the id, or leaving the group, awaits this event's ack. */
	if (id_is_destroyed(id) || (event->membership && event->membership->leaving))
		return EVENT_HIDDEN;
	if (id->route.cached && blames_path(&event->pub))
		id_distrust_path(id);

	switch (event->pub.event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		finish_operation(id, event, RDMA_CM_EVENT_ADDR_ERROR,
				 on_addr_resolved(id, id->pub.route.addr.dst_addr.sa_family));
		if (!event->pub.status)
			route_set_wanted(id);
		break;
	case RDMA_CM_EVENT_ROUTE_ERROR:
		route_on_error(id);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		finish_operation(id, event, RDMA_CM_EVENT_ROUTE_ERROR, route_on_resolved(id));
		break;
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		on_reply(id, event, raw);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		if (id->state == ID_CONNECTING || id->state == ID_ACCEPTED)
			id_set_state(id, ID_CONNECTED);
		if (id_is_datagram(id))
			on_service_found(id, event);
		break;
	case RDMA_CM_EVENT_REJECTED:
	case RDMA_CM_EVENT_DISCONNECTED:
	case RDMA_CM_EVENT_CONNECT_ERROR:
		if (id->peer_watch)
			id->peer_watch->note_disconnect(id);
		if (id->state == ID_FAILED)
			return EVENT_HIDDEN;
		if (event->pub.event == RDMA_CM_EVENT_REJECTED)
			qp_fail(id);
		if (id->state > ID_LISTENING)
			id_set_state(id, ID_CLOSED);
		break;
	case RDMA_CM_EVENT_UNREACHABLE:
		/* Once connected, this event only says that a RoCE peer's MAC has changed. */
		if (id->state == ID_CONNECTING || id->state == ID_ACCEPTED)
			id_set_state(id, ID_CLOSED);
		break;
	case RDMA_CM_EVENT_MULTICAST_JOIN:
		fail_as(event, RDMA_CM_EVENT_MULTICAST_ERROR,
			group_attach(event->membership, &event->pub.param.ud.ah_attr));
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		id->device_removed = true;
		break;
	case RDMA_CM_EVENT_ADDRINFO_RESOLVED:
	case RDMA_CM_EVENT_ADDRINFO_ERROR:
		/* A name lookup has stored its result before posting its event. */
		return raw->event == RDMA_CM_EVENT_INTERNAL ? 0 : service_handle_event(id, event);
	case RDMA_CM_EVENT_INTERNAL:
		return EVENT_HIDDEN;
	default:
		break;
	}
	return 0;
}
