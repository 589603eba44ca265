// SPDX-License-Identifier: BSD-2-Clause
/* Queries of an id's addresses and route. The caller zeroes each response. */
#include "sim/daemon/cm/internal.h"

#include <string.h>

/* On RoCE the GID is the IP address, except that a loopback address shows the port's GID. */
static union ibv_gid shown_gid(const struct cm_id *id, const union sockaddr_any *addr,
			       const union ibv_gid *known)
{
	if (!id->place.device)
		return (union ibv_gid){ 0 };
	if (id->place.device->is_infiniband || (id->interface && sockaddr_is_loopback(addr)))
		return *known;
	return sockaddr_gid(addr);
}

static void describe(const struct cm_id *id, const union sockaddr_any *src,
		     const union sockaddr_any *dst, struct ucma_abi_query_addr_resp *response)
{
	response->src_size = (uint16_t)sockaddr_size(&src->sa);
	response->dst_size = (uint16_t)sockaddr_size(&dst->sa);
	sockaddr_store(&response->src_addr, src);
	sockaddr_store(&response->dst_addr, dst);
	if (!id->place.device)
		return;
	response->node_guid = id->place.device->guid;
	response->ibdev_index = id->place.device->index;
	response->port_num = sim_port_number(id->place);
	response->pkey = htobe16(id->pkey);
}

void query_addresses(const struct cm_id *id, struct ucma_abi_query_addr_resp *response)
{
	describe(id, &id->src, &id->dst, response);
}

static union sockaddr_any as_native(const struct cm_id *id, const union sockaddr_any *addr,
				    const union ibv_gid *known)
{
	const union ibv_gid gid = shown_gid(id, addr, known);
	union sockaddr_any native = sockaddr_from_host(AF_IB, &gid);

	native.ib.sib_pkey = id->place.device ? htobe16(id->pkey) : 0;
	native.ib.sib_sid = htobe64(id_service(id, addr));
	return addr->sa.sa_family == AF_IB ? *addr : native;
}

void query_gids(const struct cm_id *id, struct ucma_abi_query_addr_resp *response)
{
	const union sockaddr_any src = as_native(id, &id->src, &id->sgid);
	const union sockaddr_any dst = as_native(id, &id->dst, &id->dgid);

	describe(id, &src, &dst, response);
}

void query_route(const struct cm_id *id, struct ucma_abi_query_route_resp *response)
{
	struct ibv_path_record ends = { .sgid = shown_gid(id, &id->src, &id->sgid),
					.dgid = shown_gid(id, &id->dst, &id->dgid) };

	response->src_addr = id->src.in6;
	response->dst_addr = id->dst.in6;
	if (!id->place.device)
		return;
	response->node_guid = id->place.device->guid;
	response->ibdev_index = id->place.device->index;
	response->port_num = sim_port_number(id->place);
	response->num_paths = id->has_path;
	ends.pkey = htobe16(id->place.device->is_infiniband ? id->pkey : SIM_DEFAULT_PKEY);
	response->ib_route[0] = path_for_user(id->has_path ? &id->path : &ends);
}
