// SPDX-License-Identifier: BSD-2-Clause
#include "query.h"

#include "path.h"
#include "util/trace.h"

static int attach_device(struct id *id, const struct ucma_abi_query_addr_resp *response)
{
	const int ret = device_get(response->node_guid, response->ibdev_index, &id->device);

	if (ret)
		return ret;
	id->pub.verbs = id->device->verbs;
	id->pub.port_num = response->port_num;
	if (!id->pub.pd)
		id->pub.pd = id->device->pd;
	trace_debug(id, "is on %s port %u", ibv_get_device_name(id->pub.verbs->device),
		    id->pub.port_num);
	return 0;
}

static void show(struct sockaddr_storage *field, const struct sockaddr_storage *real,
		 const union sockaddr_any *shown)
{
	*field = *real;
	if (shown->sa.sa_family) {
		union sockaddr_any addr = sockaddr_load((const struct sockaddr *)real);

		sockaddr_set_host(&addr, shown);
		sockaddr_store(field, &addr);
	}
}

int query_addresses(struct id *id)
{
	struct rdma_addr *addr = &id->pub.route.addr;
	struct ucma_abi_query_addr_resp response;
	const int ret = ucma_query_addr(id_handle(id), &response);

	if (ret)
		return ret;
	show(&addr->src_storage, &response.src_addr, &id->shown_src);
	show(&addr->dst_storage, &response.dst_addr, &id->shown_dst);
	if (!response.node_guid && !response.port_num)
		return 0;

	addr->addr.ibaddr.pkey = response.pkey;
	return id->device ? 0 : attach_device(id, &response);
}

static union ibv_gid gid_of(const struct sockaddr_storage *addr)
{
	union ibv_gid gid;

	memcpy(&gid, (const char *)addr + offsetof(struct sockaddr_ib, sib_addr), sizeof(gid));
	return gid;
}

int query_gids(struct id *id)
{
	struct rdma_ib_addr *addr = &id->pub.route.addr.addr.ibaddr;
	struct ucma_abi_query_addr_resp response;
	const int ret = ucma_query_gid(id_handle(id), &response);

	if (ret)
		return ret;
	addr->sgid = gid_of(&response.src_addr);
	addr->dgid = gid_of(&response.dst_addr);
	return 0;
}

int query_paths(struct id *id)
{
	struct ibv_path_data paths[UCMA_MAX_PATHS];
	const int count = ucma_query_path(id_handle(id), paths);

	if (count < 0)
		return count;
	for (int i = 0; i < count; i++)
		id->paths[i] = path_unpack(&paths[i]);
	id->pub.route.path_rec = count ? id->paths : NULL;
	id->pub.route.num_paths = count;
	return 0;
}
