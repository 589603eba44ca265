// SPDX-License-Identifier: BSD-2-Clause
#include "cm/event/handlers.h"

#include "cm/event/request.h"
#include "cm/event/service.h"
#include "cm/event/shared_query.h"
#include "cm/id/qkey.h"
#include "cm/id/query.h"
#include "cm/qp/attach.h"
#include "cm/qp/ece.h"
#include "cm/qp/qp_state.h"
#include "cm/wire/path.h"
#include "common/trace.h"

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

static int on_route_resolved(struct id *id)
{
	const int ret = id->device && id->device->is_iwarp ? 0 : query_paths(id);

	if (id_awaits_path(id)) {
		const struct ibv_path_data path = path_pack(&id->paths[0]);

		shared_query_end(id, !ret && id->pub.route.num_paths ? &path : NULL);
	}
	return ret;
}

/* A program that says no has been reached, whereas a wrong port has no such service. */
static bool blames_path(const struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_REJECTED)
		return event->status != UCMA_REJECT_CONSUMER;
	return event->event == RDMA_CM_EVENT_UNREACHABLE ||
	       event->event == RDMA_CM_EVENT_CONNECT_ERROR;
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

/* Exhaustion is the application's to mend, so that is reported as accept() would report it. */
static int on_request(struct id *listener, struct event *event,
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

/* The first record is now the id's destination. */
int follow_up_records(struct id *id)
{
	const int ret = on_addr_resolved(id, AF_IB);

	if (ret)
		return ret;
	id->route_state = ROUTE_WANTED;
	return service_collect(id);
}

/* The kernel would refuse to do the step again, so a second call only repeats the follow-up. */
static void finish_step(struct id *id, struct event *event, enum rdma_cm_event_type failure,
			int ret)
{
	fail_as(event, failure, ret);
	id->step_unfinished = ret != 0;
}

int follow_up(struct id *id, struct event *event, const struct ucma_abi_event_resp *raw)
{
	if (event->pub.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return on_request(id, event, raw);
	/* Another thread is waiting for this event to be done with. */
	if (id->state == ID_DESTROYED || (event->membership && event->membership->leaving))
		return EVENT_HIDDEN;
	if (blames_path(&event->pub))
		id_distrust_path(id);

	switch (event->pub.event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		finish_step(id, event, RDMA_CM_EVENT_ADDR_ERROR,
			    on_addr_resolved(id, id->pub.route.addr.dst_addr.sa_family));
		if (!event->pub.status)
			id->route_state = ROUTE_WANTED;
		break;
	case RDMA_CM_EVENT_ROUTE_ERROR:
		if (id_awaits_path(id))
			shared_query_end(id, NULL);
		id->route_state = ROUTE_WANTED;
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		id->route_state = ROUTE_WITH_KERNEL;
		finish_step(id, event, RDMA_CM_EVENT_ROUTE_ERROR, on_route_resolved(id));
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
			return EVENT_HIDDEN;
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
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		id->device_removed = true;
		break;
	case RDMA_CM_EVENT_ADDRINFO_RESOLVED:
	case RDMA_CM_EVENT_ADDRINFO_ERROR:
		/* A name lookup has stored its result before posting its event. */
		if (raw->event == RDMA_CM_EVENT_INTERNAL)
			break;
		id->lookup_running = false;
		if (raw->event == RDMA_CM_EVENT_ADDRINFO_RESOLVED)
			finish_step(id, event, RDMA_CM_EVENT_ADDRINFO_ERROR, follow_up_records(id));
		break;
	case RDMA_CM_EVENT_INTERNAL:
		return EVENT_HIDDEN;
	default:
		break;
	}
	return 0;
}
