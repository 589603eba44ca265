// SPDX-License-Identifier: BSD-2-Clause
/* Synchronous ids that are set up in one call. */
#include "event.h"
#include "path.h"
#include "qp.h"
#include "resolve.h"
#include "route.h"
#include "srq.h"
#include "util/api.h"
#include "util/memory.h"

enum {
	RESOLVE_TIMEOUT_MS = 2000
};

/* No other thread knows the new id yet, so its fields need no lock. */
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

static int keep_connect_prefix(struct id *id, const struct rdma_addrinfo *info)
{
	if (!info->ai_connect_len)
		return 0;
	if (!info->ai_connect || info->ai_connect_len > UINT8_MAX)
		return refuse(id, EINVAL, "ai_connect is NULL or longer than any private data");

	id->connect_prefix = memory_duplicate(info->ai_connect, info->ai_connect_len);
	if (!id->connect_prefix)
		return -ENOMEM;
	id->connect_prefix_size = info->ai_connect_len;
	return 0;
}

/* ibacm may describe the two directions apart, which the kernel cannot take. */
static bool has_usable_route(const struct rdma_addrinfo *info)
{
	const size_t count = info->ai_route_len / sizeof(struct ibv_path_data);

	/* A malformed one is the caller's error, and is left to fail. */
	if (!info->ai_route || info->ai_route_len % sizeof(struct ibv_path_data))
		return info->ai_route_len;
	return path_find_installable(info->ai_route, count);
}

static int set_up_active(struct id *id, const struct rdma_addrinfo *info, struct ibv_pd *pd,
			 struct ibv_qp_init_attr *attr)
{
	int ret = keep_connect_prefix(id, info);

	if (!ret)
		ret = resolve_addr(id, info->ai_src_addr, info->ai_dst_addr, RESOLVE_TIMEOUT_MS);
	if (ret)
		return ret;

	if (has_usable_route(info))
		ret = route_install(id, info->ai_route, info->ai_route_len);
	else
		ret = route_resolve(id, RESOLVE_TIMEOUT_MS);
	if (ret || !attr)
		return ret;

	attr->qp_type = id->pub.qp_type;
	return qp_create(id, pd, attr);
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
	if (info->ai_flags & RAI_PASSIVE)
		ret = set_up_passive(id, info, pd, attr);
	else
		ret = set_up_active(id, info, pd, attr);

	if (ret)
		id_destroy(id);
	else
		*result = &id->pub;
	return ret;
}

API int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
		       struct ibv_qp_init_attr *qp_init_attr)
{
	const int ret = id && res ? create_endpoint(res, pd, qp_init_attr, id) : -EINVAL;

	return api_result(ret ? NULL : *id, ret);
}

API void rdma_destroy_ep(struct rdma_cm_id *pub)
{
	struct id *id = id_of(pub);

	if (!id)
		return;
	if (pub->qp)
		qp_destroy(id);
	if (pub->srq)
		srq_destroy(id);
	api_result(id, id_destroy(id));
}

static int begin_waiting(struct id *listener, int *fd)
{
	if (!listener->synchronous || listener->state != ID_LISTENING)
		return refuse(listener, EINVAL, "the id is not a synchronous listener");
	id_drop_held_event(listener);
	*fd = listener->pub.channel->fd;
	return 0;
}

/* Needs the listener's lock. */
static int keep_other_event(struct id *listener, struct event *event)
{
	const int ret = event_error(&event->pub);

	id_drop_held_event(listener);
	listener->pub.event = &event->pub;
	return ret ? ret : -EINVAL;
}

/* Needs the listener's lock. Settles the request, so that it cannot hold up the listener's end. */
static int hand_over(struct id *listener, struct event *request, struct rdma_cm_id **result)
{
	struct id *child = id_of(request->pub.id);
	int ret = 0;

	if (request->owner)
		id_settle_event(listener, request);
	child->pub.event = &request->pub;

	if (listener->child_qp_attr) {
		/* A copy, since the CQs are written back. */
		struct ibv_qp_init_attr attr = *listener->child_qp_attr;

		ret = qp_create(child, listener->pub.pd, &attr);
	}
	if (ret)
		id_destroy(child);
	else
		*result = &child->pub;
	return ret;
}

static int get_request(struct id *listener, struct rdma_cm_id **result)
{
	struct event *event;
	int fd = -1;
	int ret = id_locked(listener, begin_waiting(listener, &fd));

	if (!ret)
		ret = event_read(fd, &event);
	if (ret)
		return ret;

	if (event->owner != listener)
		event_settle(event);

	lock_acquire(&listener->lock);
	if (event->pub.event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return id_leave(listener, hand_over(listener, event, result));
	return id_leave(listener, keep_other_event(listener, event));
}

API int rdma_get_request(struct rdma_cm_id *listen, struct rdma_cm_id **id)
{
	return api_result(listen, id ? get_request(id_of(listen), id) : -EINVAL);
}
