// SPDX-License-Identifier: BSD-2-Clause
#include "cm/api/resolve.h"

#include "cm/event/wait.h"
#include "cm/id/call.h"
#include "cm/id/loopback.h"
#include "cm/id/post.h"
#include "cm/id/query.h"

static int check_addr(const struct id *id, const struct sockaddr *addr)
{
	if (!addr)
		return refuse(id, EINVAL, "the address is NULL");
	if (!sockaddr_size(addr))
		return refuse(id, EINVAL, "%u is not AF_INET, AF_INET6 or AF_IB", addr->sa_family);
	return 0;
}

static int bind_locked(struct id *id, const struct sockaddr *addr)
{
	const struct step step = step_of(STEP_BIND, addr);
	const struct alias alias = loopback_for_bind(addr);
	int ret = check_addr(id, addr);

	if (ret)
		return ret;
	trace_info(id, "binding to %s", sockaddr_format(addr).text);
	ret = step_is_unfinished(id, step) ? 0 : ucma_bind(id_handle(id), &alias.real.sa);
	if (ret)
		return refuse(id, -ret, "cannot bind to %s", sockaddr_format(addr).text);
	id->shown_src = alias.shown;
	ret = query_bound(id, addr->sa_family);
	id->step = step;
	id->step_unfinished = ret != 0;
	return ret;
}

int resolve_bind(struct id *id, const struct sockaddr *addr)
{
	return id_locked(id, bind_locked(id, addr));
}

static int start_addr(struct id *id, const struct sockaddr *src_addr,
		      const struct sockaddr *dst_addr, int timeout_ms)
{
	struct alias src;
	struct alias dst;
	int ret = check_addr(id, dst_addr);

	if (step_is_unfinished(id, step_of(STEP_ADDR, dst_addr)))
		return post_event(id, RDMA_CM_EVENT_ADDR_RESOLVED, 0);
	/* Programs pass a zeroed address for "no source". */
	if (!ret && src_addr && src_addr->sa_family != AF_UNSPEC)
		ret = check_addr(id, src_addr);
	if (!ret)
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
	id->shown_src = src.shown;
	id->shown_dst = dst.shown;
	memmove(&id->pub.route.addr.dst_storage, dst_addr, sockaddr_size(dst_addr));
	return 0;
}

int resolve_addr(struct id *id, const struct sockaddr *src, const struct sockaddr *dst,
		 int timeout_ms)
{
	return run_step(id, step_of(STEP_ADDR, dst), start_addr(id, src, dst, timeout_ms));
}

API int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	return id_result(id_of(id), resolve_bind(id_of(id), addr));
}

API int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr,
			  struct sockaddr *dst_addr, int timeout_ms)
{
	return id_result(id_of(id), resolve_addr(id_of(id), src_addr, dst_addr, timeout_ms));
}
