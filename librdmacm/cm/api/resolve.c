// SPDX-License-Identifier: BSD-2-Clause
#include "cm/api/operations.h"

#include "cm/event/event.h"
#include "cm/id/parts.h"

static inline int check_addr(const struct id *id, const struct sockaddr *addr)
{
	if (!addr)
		return refuse(id, EINVAL, "the address is NULL");
	if (!sockaddr_size(addr))
		return refuse(id, EINVAL, "%u is not AF_INET, AF_INET6 or AF_IB", addr->sa_family);
	return 0;
}

int resolve_bind(struct id *id, const struct sockaddr *addr)
{
	const struct operation op = operation_of(OPERATION_BIND, addr);
	const struct mapped_addr src = loopback_for_bind(addr);
	int ret = check_addr(id, addr);

	if (ret)
		return ret;
	trace_info(id, "binding to %s", sockaddr_format(addr).text);
	ret = operation_is_unfinished(id, &op) ? 0 : ucma_bind(id_handle(id), &src.real.sa);
	if (ret)
		return refuse(id, -ret, "cannot bind to %s", sockaddr_format(addr).text);
	loopback_keep(id, &src, NULL);
	return operation_record(id, &op, query_bound(id, addr->sa_family));
}

static int start_addr(struct id *id, const struct sockaddr *src_addr,
		      const struct sockaddr *dst_addr, int timeout_ms)
{
	struct mapped_addr src;
	struct mapped_addr dst;
	int ret = check_addr(id, dst_addr);

	if (ret)
		return ret;
	/* Programs pass a zeroed address for "no source". */
	if (src_addr && src_addr->sa_family != AF_UNSPEC)
		ret = check_addr(id, src_addr);
	if (ret)
		return ret;
	ret = loopback_for_resolve(id, src_addr, dst_addr, &src, &dst);
	if (ret)
		return ret;

	trace_info(id, "resolving %s from %s", sockaddr_format(&dst.real.sa).text,
		   sockaddr_format(&src.real.sa).text);
	ret = ucma_resolve_addr(id_handle(id), &src.real.sa, &dst.real.sa, timeout_ms);
	if (ret)
		return refuse(id, -ret, "cannot resolve %s from %s",
			      sockaddr_format(&dst.real.sa).text,
			      sockaddr_format(&src.real.sa).text);
	loopback_keep(id, &src, &dst);
	memmove(&id->pub.route.addr.dst_storage, dst_addr, sockaddr_size(dst_addr));
	return 0;
}

int resolve_addr(struct id *id, const struct sockaddr *src, const struct sockaddr *dst,
		 int timeout_ms)
{
	struct operation op = operation_of(OPERATION_ADDR, dst);
	int ret = operation_prepare(id, &op);

	if (ret)
		return ret;
	if (operation_is_resumable(id, &op))
		ret = 0;
	else if (operation_is_unfinished(id, &op))
		ret = post_event(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	else
		ret = start_addr(id, src, dst, timeout_ms);
	return operation_finish(id, &op, ret);
}

API int rdma_bind_addr(struct rdma_cm_id *pub, struct sockaddr *addr)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, resolve_bind(id, addr));
}

API int rdma_resolve_addr(struct rdma_cm_id *pub, struct sockaddr *src_addr,
			  struct sockaddr *dst_addr, int timeout_ms)
{
	struct id *id = id_of(pub);

	if (!call_enter(id))
		return -1;
	return call_leave(id, resolve_addr(id, src_addr, dst_addr, timeout_ms));
}
