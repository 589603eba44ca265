// SPDX-License-Identifier: BSD-2-Clause
/*
 * Two commands tell an id's addresses. After QUERY, the GIDs follow from the addresses, except for
 * IP on InfiniBand and iWARP. QUERY_ROUTE has GIDs and paths too, but cuts AF_IB addresses short,
 * and gives other values than QUERY on Ethernet. A wrong choice only costs a second command.
 */
#include "cm/id/parts.h"

#include <sys/param.h>

#include "cm/wire/wire.h"

enum occasion {
	BOUND,
	RESOLVED,
	REQUESTED,
};

/* The kernel's addresses; the id may show loopback ones in their place. */
struct ends {
	union sockaddr_any src;
	union sockaddr_any dst;
};

/* Whether the latest id was on InfiniBand, which is the best guess for the next id. */
static atomic_bool latest_is_infiniband;

static ALWAYS_INLINE int attach_device(struct id *id, __be64 guid, uint32_t index,
				       uint8_t port_number)
{
	int ret;

	if (id->device || (!guid && !port_number))
		return 0;
	ret = device_get(guid, index, &id->device);
	if (ret)
		return ret;
	id->pub.verbs = id->device->verbs;
	id->pub.port_num = port_number;
	if (!id->pub.pd)
		id->pub.pd = id->device->pd;
	if (atomic_load(&latest_is_infiniband) != id_is_infiniband(id))
		atomic_store(&latest_is_infiniband, id_is_infiniband(id));
	trace_debug(id, "is on %s port %u", ibv_get_device_name(id->pub.verbs->device),
		    id->pub.port_num);
	return 0;
}

static void show_paths(struct id *id, const struct ibv_path_data *paths, int count)
{
	for (int i = 0; i < count; i++)
		id->paths[i] = path_unpack(&paths[i]);
	id->pub.route.path_rec = count ? id->paths : NULL;
	id->pub.route.num_paths = count;
}

static ALWAYS_INLINE int ask_addresses(struct id *id, struct ends *ends)
{
	struct ucma_abi_query_addr_resp response;
	const int ret = ucma_query_addr(id_handle(id), &response);

	if (ret)
		return ret;
	ends->src = sockaddr_load((const struct sockaddr *)&response.src_addr);
	ends->dst = sockaddr_load((const struct sockaddr *)&response.dst_addr);
	loopback_show(id, &ends->src, &ends->dst);
	if (response.node_guid || response.port_num)
		id->pub.route.addr.addr.ibaddr.pkey = response.pkey;
	return attach_device(id, response.node_guid, response.ibdev_index, response.port_num);
}

int query_addresses(struct id *id)
{
	struct ends ends;

	return ask_addresses(id, &ends);
}

static union ibv_gid gid_of(const struct sockaddr_storage *addr)
{
	union ibv_gid gid;

	memcpy(&gid, (const char *)addr + offsetof(struct sockaddr_ib, sib_addr), sizeof(gid));
	return gid;
}

NOINLINE static int ask_gids(struct id *id)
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

static int find_gids(struct id *id, const struct ends *ends)
{
	struct rdma_ib_addr *addr = &id->pub.route.addr.addr.ibaddr;

	if (ends->src.sa.sa_family != AF_IB && !id_is_roce(id))
		return id->device ? ask_gids(id) : 0;
	addr->sgid = sockaddr_gid(&ends->src);
	addr->dgid = sockaddr_gid(&ends->dst);
	return 0;
}

int query_paths(struct id *id)
{
	struct ucma_paths response;
	const int ret = ucma_query_path(id_handle(id), &response);

	if (!ret)
		show_paths(id, response.paths, (int)MIN(response.count, UCMA_MAX_PATHS));
	return ret;
}

static int ask_in_parts(struct id *id, enum occasion occasion)
{
	struct ends ends;
	int ret = ask_addresses(id, &ends);
	const bool is_iwarp = id->device && id->device->is_iwarp;

	if (ret || (is_iwarp && occasion == RESOLVED))
		return ret;
	ret = find_gids(id, &ends);
	if (ret || occasion != REQUESTED || !id->device || is_iwarp || id_is_datagram(id))
		return ret;
	return query_paths(id);
}

static void show_route(struct id *id, const struct ucma_abi_query_route_resp *response)
{
	struct rdma_ib_addr *addr = &id->pub.route.addr.addr.ibaddr;
	struct ibv_path_data paths[UCMA_MAX_PATHS];
	int count = 0;

	memcpy(addr->sgid.raw, response->ib_route[0].sgid, sizeof(addr->sgid.raw));
	memcpy(addr->dgid.raw, response->ib_route[0].dgid, sizeof(addr->dgid.raw));
	addr->pkey = response->ib_route[0].pkey;
	if (!response->num_paths)
		return;
	/* The path has the client's pkey. The id has its IPoIB interface's: a full member's. */
	addr->pkey |= htobe16(PKEY_FULL_MEMBER);
	for (; count < UCMA_MAX_PATHS && (uint32_t)count < response->num_paths; count++) {
		const struct ibv_sa_path_rec record = path_from_kernel(&response->ib_route[count]);

		paths[count] = path_pack(&record);
	}
	show_paths(id, paths, count);
}

NOINLINE static int ask_at_once(struct id *id, enum occasion occasion)
{
	struct ucma_abi_query_route_resp response;
	int ret = ucma_query_route(id_handle(id), &response);

	if (ret)
		return ret;
	ret = attach_device(id, response.node_guid, response.ibdev_index, response.port_num);
	if (ret)
		return ret;
	if ((id->device && !id_is_infiniband(id)) || (response.num_paths && occasion != REQUESTED))
		return ask_in_parts(id, occasion);
	loopback_show(id, &(union sockaddr_any){ .in6 = response.src_addr },
		      &(union sockaddr_any){ .in6 = response.dst_addr });
	if (id->device)
		show_route(id, &response);
	return 0;
}

static int ask(struct id *id, int family, enum occasion occasion)
{
	const bool on_infiniband =
		id->device ? id_is_infiniband(id) : atomic_load(&latest_is_infiniband);

	if (on_infiniband && (family == AF_INET || family == AF_INET6))
		return ask_at_once(id, occasion);
	return ask_in_parts(id, occasion);
}

int query_bound(struct id *id, int family)
{
	return ask(id, family, BOUND);
}

int query_resolved(struct id *id, int family)
{
	return ask(id, family, RESOLVED);
}

int query_requested(struct id *id, int family)
{
	return ask(id, family, REQUESTED);
}
