// SPDX-License-Identifier: BSD-2-Clause
/* Joining and leaving multicast groups. */
#include <stdlib.h>

#include "cm/event/wait.h"
#include "cm/id/call.h"
#include "cm/id/qkey.h"
#include "cm/qp/attach.h"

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
		.next = id->memberships,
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
	id->memberships = membership;
	qkey_settle(id);
	return 0;
}

API int rdma_join_multicast(struct rdma_cm_id *pub, struct sockaddr *addr, void *context)
{
	const enum rdma_cm_mc_join_flags kind = RDMA_MC_JOIN_FLAG_FULLMEMBER;
	struct id *id = id_of(pub);

	return id_result(
		id, run_step(id, step_of(STEP_JOIN, addr), start_joining(id, addr, kind, context)));
}

static int join_with_attr(struct id *id, const struct rdma_cm_join_mc_attr_ex *attr, void *context)
{
	const uint32_t required = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS;

	if (!attr)
		return -EINVAL;
	if (attr->comp_mask & ~required)
		return refuse(id, ENOTSUP, "comp_mask has unknown bits");
	if (attr->comp_mask != required || attr->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		return refuse(id, EINVAL, "a join needs an address and a known kind of membership");
	return run_step(id, step_of(STEP_JOIN, attr->addr),
			start_joining(id, attr->addr, attr->join_flags, context));
}

API int rdma_join_multicast_ex(struct rdma_cm_id *id, struct rdma_cm_join_mc_attr_ex *mc_join_attr,
			       void *context)
{
	return id_result(id_of(id), join_with_attr(id_of(id), mc_join_attr, context));
}

static struct membership *find(const struct id *id, const struct sockaddr *addr)
{
	struct membership *membership = id->memberships;

	while (membership &&
	       (membership->leaving || memcmp(&membership->addr, addr, sockaddr_size(addr)) != 0))
		membership = membership->next;
	return membership;
}

static void forget(struct id *id, struct membership *membership)
{
	struct membership **link = &id->memberships;

	while (*link != membership)
		link = &(*link)->next;
	*link = membership->next;
	free(membership);
}

static int leave(struct id *id, const struct sockaddr *addr)
{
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

	step_abandon(id, step_of(STEP_JOIN, addr));
	/* Still listed, so that it goes with the id if this thread is cancelled. */
	membership->leaving = true;
	membership->joined = false;
	if (id->pub.event && event_of(id->pub.event)->membership == membership)
		id_settle_event(id, event_of(id->pub.event));
	id_await_acks(id, &membership->events_acked, events_read);
	forget(id, membership);
	return 0;
}

API int rdma_leave_multicast(struct rdma_cm_id *pub, struct sockaddr *addr)
{
	struct id *id = id_of(pub);

	return id_result(id, id_locked(id, leave(id, addr)));
}
