// SPDX-License-Identifier: BSD-2-Clause
#include "resolve.h"

#include "event.h"
#include "query.h"
#include "util/api.h"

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
	int ret = check_addr(id, addr);

	if (ret)
		return ret;
	trace_info(id, "binding to %s", sockaddr_format(addr).text);
	ret = ucma_bind(id_handle(id), addr);
	if (!ret)
		ret = query_addresses(id);
	return ret ? ret : query_gids(id);
}

int resolve_bind(struct id *id, const struct sockaddr *addr)
{
	return id_locked(id, bind_locked(id, addr));
}

static int start_addr(struct id *id, const struct sockaddr *src, const struct sockaddr *dst,
		      int timeout_ms)
{
	int ret = check_addr(id, dst);

	/* Programs pass a zeroed address for "no source". */
	if (!ret && src && src->sa_family != AF_UNSPEC)
		ret = check_addr(id, src);
	if (ret)
		return ret;

	trace_info(id, "resolving %s from %s", sockaddr_format(dst).text,
		   sockaddr_format(src).text);
	ret = ucma_resolve_addr(id_handle(id), src, dst, timeout_ms);
	if (!ret)
		memmove(&id->pub.route.addr.dst_storage, dst, sockaddr_size(dst));
	return ret;
}

int resolve_addr(struct id *id, const struct sockaddr *src, const struct sockaddr *dst,
		 int timeout_ms)
{
	return event_operation(id, start_addr(id, src, dst, timeout_ms));
}

static int start_route(const struct id *id, int timeout_ms)
{
	const int ret = id_need_device(id);

	return ret ? ret : ucma_resolve_route(id_handle(id), timeout_ms);
}

int resolve_route(struct id *id, int timeout_ms)
{
	return event_operation(id, start_route(id, timeout_ms));
}

int resolve_with_paths(struct id *id, const void *paths, size_t size)
{
	if (!paths || (uint32_t)size != size)
		return refuse(id, EINVAL, "the route is NULL or its size absurd");
	return event_operation(id, ucma_set_option(id_handle(id), RDMA_OPTION_IB,
						   RDMA_OPTION_IB_PATH, paths, (uint32_t)size));
}

API int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *addr)
{
	return api_result(id, resolve_bind(id_of(id), addr));
}

API int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *src_addr,
			  struct sockaddr *dst_addr, int timeout_ms)
{
	return api_result(id, resolve_addr(id_of(id), src_addr, dst_addr, timeout_ms));
}

API int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	return api_result(id, resolve_route(id_of(id), timeout_ms));
}
