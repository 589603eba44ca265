// SPDX-License-Identifier: BSD-2-Clause
/* Synchronous ids that are set up in one call. */
#include "cm/api/operations.h"
#include "cm/event/event.h"
#include "cm/id/parts.h"
#include "cm/qp/qp.h"
#include "cm/wire/wire.h"

enum {
	RESOLVE_TIMEOUT_MS = 2000
};

static int set_up_passive(struct id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
			  const struct ibv_qp_init_attr *attr)
{
	const int ret = resolve_bind(id, info->ai_src_addr);

	if (ret)
		return ret;
	if (pd)
		id->pub.pd = pd;
	if (!attr)
		return 0;

	id->child_qp_attr = memory_duplicate(attr, sizeof(*attr));
	if (!id->child_qp_attr)
		return -ENOMEM;
	id->child_qp_attr->qp_type = id->pub.qp_type;
	return 0;
}

/* ibacm may describe the two directions apart, which the kernel cannot take. */
static bool has_usable_route(const struct rdma_addrinfo *info)
{
	const size_t count = info->ai_route_len / sizeof(struct ibv_path_data);

	/* A malformed route is the caller's error, and is left to fail. */
	if (!info->ai_route || info->ai_route_len % sizeof(struct ibv_path_data))
		return info->ai_route_len;
	return path_find_installable(info->ai_route, count);
}

/* Retries after -EINTR, since the program does not have the id and could not resume the wait. */
static int set_up_active(struct id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
			 struct ibv_qp_init_attr *attr)
{
	int ret = conn_param_keep_prefix(id, info->ai_connect, info->ai_connect_len);

	if (ret)
		return ret;
	do {
		ret = resolve_addr(id, info->ai_src_addr, info->ai_dst_addr, RESOLVE_TIMEOUT_MS);
	} while (ret == -EINTR);
	if (ret)
		return ret;

	do {
		if (has_usable_route(info))
			ret = route_install(id, info->ai_route, info->ai_route_len);
		else
			ret = route_resolve(id, RESOLVE_TIMEOUT_MS);
	} while (ret == -EINTR);
	if (ret || !attr)
		return ret;

	attr->qp_type = id->pub.qp_type;
	return qp_create(id, pd, attr);
}

static void discard_id(void *id)
{
	id_discard(id);
}

/* Destroys the id on failure. */
static int set_up(struct id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
		  struct ibv_qp_init_attr *attr)
{
	int ret;

	pthread_cleanup_push(discard_id, id);
	id_lock(id);
	if (info->ai_flags & RAI_PASSIVE)
		ret = set_up_passive(id, info, pd, attr);
	else
		ret = set_up_active(id, info, pd, attr);
	id_unlock(id);
	pthread_cleanup_pop(ret);
	return ret;
}

static int create_endpoint(const struct rdma_addrinfo *info, struct ibv_pd *pd,
			   struct ibv_qp_init_attr *attr, struct rdma_cm_id **result)
{
	const enum rdma_port_space ps = info->ai_port_space;
	const enum ibv_qp_type qp_type =
		info->ai_qp_type ? (enum ibv_qp_type)info->ai_qp_type : id_default_qp_type(ps);
	struct id *id;
	int ret = id_create(NULL, NULL, ps, qp_type, &id);

	if (ret)
		return ret;
	ret = set_up(id, info, pd, attr);
	if (!ret)
		*result = &id->pub;
	return ret;
}

API int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
		       struct ibv_qp_init_attr *qp_init_attr)
{
	int ret;

	devices_note_shown();
	ret = id && res ? create_endpoint(res, pd, qp_init_attr, id) : -EINVAL;
	return api_result(ret ? NULL : *id, ret);
}

static int destroy_endpoint(struct id *id)
{
	if (id->pub.qp)
		qp_destroy(id);
	if (id->pub.srq)
		srq_destroy(id);
	return id_destroy(id);
}

API void rdma_destroy_ep(struct rdma_cm_id *pub)
{
	struct id *id = id_of(pub);

	if (!id)
		api_result(NULL, 0);
	else if (call_enter_for_cleanup(id))
		call_leave(id, destroy_endpoint(id));
}

/* Needs the listener's lock. */
static int keep_other_event(struct id *listener, struct event *event)
{
	const int ret = wait_error(&event->pub);

	id_drop_current_event(listener);
	listener->pub.event = &event->pub;
	return ret ? ret : -EINVAL;
}

/* Acknowledges the request, so that it cannot delay the destruction of the locked listener. */
static int hand_over(struct id *listener, struct event *request, struct rdma_cm_id **result)
{
	struct id *child = id_of(request->pub.id);
	int ret = 0;

	if (request->owner)
		id_count_ack(listener, request);
	child->pub.event = &request->pub;

	if (listener->child_qp_attr) {
		/* The attributes are copied, since qp_create() writes the CQs back. */
		struct ibv_qp_init_attr attr = *listener->child_qp_attr;

		id_lock(child);
		ret = qp_create(child, listener->pub.pd, &attr);
		id_unlock(child);
	}
	if (ret)
		id_discard(child);
	else
		*result = &child->pub;
	return ret;
}

static int get_request(struct id *listener, struct rdma_cm_id **result)
{
	/* RDMACM_TIMEOUT_MS does not apply, because it would end every idle server. */
	const int64_t timeout = listener->timeout < 0 ? 0 : listener->timeout;
	struct event *event;
	int ret;

	if (!listener->synchronous || listener->state != ID_LISTENING)
		return refuse(listener, EINVAL, "the id is not a synchronous listener");
	ret = wait_for_event(listener, clock_now_ns(), timeout, &event);
	if (ret)
		return ret;
	if (event->pub.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return hand_over(listener, event, result);
	return keep_other_event(listener, event);
}

API int rdma_get_request(struct rdma_cm_id *listen, struct rdma_cm_id **id)
{
	struct id *listener = id_of(listen);

	if (!id)
		return call_fail(listener, -EINVAL);
	if (!call_enter(listener))
		return -1;
	return call_leave(listener, get_request(listener, id));
}
