// SPDX-License-Identifier: BSD-2-Clause
/* Joining and leaving multicast groups. */
#include <stdlib.h>

#include "cm/event/event.h"
#include "cm/id/parts.h"
#include "cm/qp/qp.h"

static int start_joining(struct id *id, const struct sockaddr *addr,
			 enum rdma_cm_mc_join_flags kind, void *context)
{
	struct membership *membership;
	int ret;

	if (!sockaddr_size(addr))
		return refuse(id, EINVAL, "the group's address is NULL or of an unknown family");
	ret = qkey_check_join(id);
	if (ret)
		return ret;
	membership = malloc(sizeof(*membership));
	if (!membership)
		return -ENOMEM;
	*membership = (struct membership){
		.id = id,
		.context = context,
		.addr = sockaddr_load(addr),
		.send_only = kind == RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER,
	};

	trace_info(id, "joining %s", sockaddr_format(addr).text);
	ret = ucma_join_multicast(id_handle(id), membership, addr, kind, &membership->handle);
	if (ret) {
		trace_error(id, "cannot join %s", sockaddr_format(addr).text);
		free(membership);
		return ret;
	}
	list_prepend(&id->memberships, &membership->node);
	qkey_finalize(id);
	return 0;
}

static int join(struct id *id, const struct sockaddr *addr, enum rdma_cm_mc_join_flags kind,
		void *context)
{
	struct operation op = operation_of(OPERATION_JOIN, addr);
	int ret = operation_prepare(id, &op);

	if (!ret && !operation_is_resumable(id, &op))
		ret = start_joining(id, addr, kind, context);
	return operation_finish(id, &op, ret);
}

API int rdma_join_multicast(struct rdma_cm_id *pub, struct sockaddr *addr, void *context)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, join(id, addr, RDMA_MC_JOIN_FLAG_FULLMEMBER, context));
}

static int check_join_attr(const struct id *id, const struct rdma_cm_join_mc_attr_ex *attr)
{
	const uint32_t required = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS;

	if (attr->comp_mask & ~required)
		return refuse(id, ENOTSUP, "comp_mask has unknown bits");
	if (attr->comp_mask != required || attr->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		return refuse(id, EINVAL, "a join needs an address and a known kind of membership");
	return 0;
}

API int rdma_join_multicast_ex(struct rdma_cm_id *pub, struct rdma_cm_join_mc_attr_ex *mc_join_attr,
			       void *context)
{
	struct id *id = id_of(pub);
	const int ret = mc_join_attr ? check_join_attr(id, mc_join_attr) : -EINVAL;

	if (ret)
		return call_fail(id, ret);
	if (!call_enter(id))
		return -1;
	return call_leave(id, join(id, mc_join_attr->addr, mc_join_attr->join_flags, context));
}

static struct membership *find(const struct id *id, const struct sockaddr *addr)
{
	struct membership *membership;

	list_for_each(membership, &id->memberships, node)
		if (!membership->leaving && !memcmp(&membership->addr, addr, sockaddr_size(addr)))
			return membership;
	return NULL;
}

static int leave(struct id *id, const struct sockaddr *addr)
{
	const struct operation joining = operation_of(OPERATION_JOIN, addr);
	struct membership *membership;
	struct ucma_handle handle;
	uint32_t events_read;
	int ret;

	if (!sockaddr_size(addr))
		return refuse(id, EINVAL, "the group's address is NULL or of an unknown family");
	membership = find(id, addr);
	if (!membership)
		return refuse(id, EADDRNOTAVAIL, "%s was not joined", sockaddr_format(addr).text);

	/* A QP that stayed attached to a forgotten group could never be destroyed. */
	ret = group_detach(membership);
	if (ret)
		return ret;
	handle = id_handle(id);
	handle.number = membership->handle;
	ret = ucma_leave_multicast(handle, &events_read);
	/* The kernel may still name the membership in an event, so it stays until the id goes. */
	if (ret)
		return ret;

	operation_abandon(id, &joining);
	deadlines_end(id, membership);
	/* The membership stays listed, to be freed with the id if this thread is cancelled. */
	membership->leaving = true;
	membership->joined = false;
	returned_events_drop(id, membership);
	if (id->pub.event && event_of(id->pub.event)->membership == membership)
		id_count_ack(id, event_of(id->pub.event));
	id_await_acks(id, &membership->events_acked, events_read);
	list_remove(&id->memberships, &membership->node);
	free(membership);
	return 0;
}

API int rdma_leave_multicast(struct rdma_cm_id *pub, struct sockaddr *addr)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, leave(id, addr));
}
