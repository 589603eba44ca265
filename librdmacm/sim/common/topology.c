// SPDX-License-Identifier: BSD-2-Clause
#include "sim/common/topology.h"

#include <net/ethernet.h>
#include <string.h>
#include <sys/param.h>

enum {
	IPV4_IN_GID_BITS = 96,
	PHYSICAL_DISABLED = 3,
	PHYSICAL_LINK_UP = 5,
	WIDTH_4X = 2,
	SPEED_2_5_GBPS = 1,
};

void topology_copy(struct sim_topology *copy, const struct sim_topology *topology)
{
	const size_t count = MIN(topology->device_count, (uint32_t)SIM_DEVICE_SLOTS);

	memcpy(copy, topology,
	       offsetof(struct sim_topology, devices) + count * sizeof(topology->devices[0]));
}

/* 198.18.0.0/15 is reserved for tests, and 2001:db8::/32 for examples. */
union sockaddr_any topology_host_ip(unsigned int host, unsigned int port, int family)
{
	const uint8_t last = host ? (uint8_t)host : 254;
	const uint8_t ipv4[] = { 198, 18, (uint8_t)port, last };
	const uint8_t ipv6[] = { 0x20, 0x01, 0x0d, 0xb8, 0, (uint8_t)port, [15] = last };

	return sockaddr_from_host(family, family == AF_INET ? ipv4 : ipv6);
}

static const struct sim_device *next_device(const struct sim_topology *topology, unsigned int host,
					    const struct sim_device *after)
{
	const struct sim_device *next = NULL;

	for (uint32_t i = 0; i < topology->host_devices; i++) {
		const struct sim_device *each =
			&topology->devices[host * topology->host_devices + i];

		if (each->present && (!after || each->index > after->index) &&
		    (!next || each->index < next->index))
			next = each;
	}
	return next;
}

bool topology_next(const struct sim_topology *topology, unsigned int host,
		   struct sim_port_ref *place)
{
	if (place->device && sim_port_number(*place) < place->device->port_count) {
		place->port++;
		return true;
	}
	place->device = next_device(topology, host, place->device);
	place->port = place->device ? place->device->ports : NULL;
	return place->device;
}

/* As topology_next(), but goes on to the other hosts unless `stays_local`. */
static bool next_in_reach(const struct sim_topology *topology, unsigned int first, bool stays_local,
			  struct sim_port_ref *place)
{
	unsigned int host = place->device ? place->device->host : first;

	while (!topology_next(topology, host, place)) {
		host = host + 1 < topology->host_count ? host + 1 : 0;
		if (stays_local || host == first)
			return false;
	}
	return true;
}

const struct sim_device *topology_device(const struct sim_topology *topology, uint32_t index)
{
	/* Until a device is added again, its index is its slot. */
	for (uint32_t i = index < topology->device_count ? index : 0; i < topology->device_count;
	     i++)
		if (topology->devices[i].present && topology->devices[i].index == index)
			return &topology->devices[i];
	return NULL;
}

struct sim_port_ref topology_find_lid(const struct sim_topology *topology, uint16_t lid)
{
	struct sim_port_ref place = { 0 };

	while (lid && next_in_reach(topology, 0, false, &place) && place.port->lid != lid)
		continue;
	return place;
}

static bool is_loopback_gid(const union ibv_gid *gid)
{
	const union sockaddr_any ip = sockaddr_from_host(AF_INET6, gid->raw);

	return sockaddr_is_loopback(&ip) || (IN6_IS_ADDR_V4MAPPED(&ip.in6.sin6_addr) &&
					     gid->raw[IPV4_IN_GID_BITS / 8] == IN_LOOPBACKNET);
}

struct sim_port_ref topology_find_gid(const struct sim_topology *topology, unsigned int host,
				      const union ibv_gid *gid, bool on_infiniband)
{
	const bool stays_local = is_loopback_gid(gid);
	struct sim_port_ref place = { 0 };

	while (next_in_reach(topology, host, stays_local, &place))
		if (place.device->is_infiniband == on_infiniband &&
		    topology_gid_index(place, gid) >= 0)
			break;
	return place;
}

static bool address_matches(const union sockaddr_any *own, const union sockaddr_any *ip)
{
	return own->sa.sa_family && sockaddr_same_host(own, ip) &&
	       (ip->sa.sa_family != AF_INET6 || !ip->in6.sin6_scope_id || !own->in6.sin6_scope_id ||
		ip->in6.sin6_scope_id == own->in6.sin6_scope_id);
}

struct sim_port_ref topology_find_ip(const struct sim_topology *topology, unsigned int host,
				     const union sockaddr_any *ip, const struct sim_address **found)
{
	const bool stays_local = sockaddr_is_loopback(ip);
	struct sim_port_ref place = { 0 };

	while (next_in_reach(topology, host, stays_local, &place))
		for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++) {
			if (!address_matches(&place.port->addresses[i].ip, ip))
				continue;
			if (found)
				*found = &place.port->addresses[i];
			return place;
		}
	return place;
}

static bool is_on_subnet(const struct sim_address *own, const union sockaddr_any *ip)
{
	const union ibv_gid first = sockaddr_gid(&own->ip);
	const union ibv_gid second = sockaddr_gid(ip);
	const size_t bits =
		own->prefix_length + (ip->sa.sa_family == AF_INET ? IPV4_IN_GID_BITS : 0);

	if (sockaddr_is_link_local(ip) && ip->in6.sin6_scope_id != own->interface_index)
		return false;
	for (size_t i = 0; i < bits && i < 8 * sizeof(first.raw); i++)
		if ((first.raw[i / 8] ^ second.raw[i / 8]) & 0x80 >> i % 8)
			return false;
	return true;
}

struct sim_port_ref topology_find_source(const struct sim_topology *topology, unsigned int host,
					 const union sockaddr_any *ip,
					 const struct sim_address **found)
{
	struct sim_port_ref place = topology_find_ip(topology, host, ip, found);

	if (place.port && place.device->host == host && !(*found)->is_remote)
		return place;
	for (place = (struct sim_port_ref){ 0 }; topology_next(topology, host, &place);)
		for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++) {
			*found = &place.port->addresses[i];
			if ((*found)->ip.sa.sa_family == ip->sa.sa_family && !(*found)->is_remote &&
			    is_on_subnet(*found, ip))
				return place;
		}
	*found = NULL;
	return place;
}

unsigned int topology_gid_count(const struct sim_device *device)
{
	return device->is_infiniband ? 1 : 1 + SIM_MAX_ADDRESSES;
}

bool topology_gid(struct sim_port_ref place, unsigned int index, union ibv_gid *gid)
{
	if (index >= topology_gid_count(place.device) ||
	    (index && !place.port->addresses[index - 1].ip.sa.sa_family))
		return false;
	*gid = index ? sockaddr_gid(&place.port->addresses[index - 1].ip) : place.port->gid;
	return true;
}

const struct sim_address *topology_gid_address(struct sim_port_ref place, unsigned int index)
{
	const struct sim_address *address = &place.port->addresses[index ? index - 1 : 0];

	return !place.device->is_infiniband && address->ip.sa.sa_family ? address : NULL;
}

size_t topology_link_address(struct sim_port_ref place, uint8_t address[SIM_MAX_LINK_ADDRESS])
{
	const union ibv_gid *gid = &place.port->gid;

	/* IPoIB has a QP number and the GID. */
	if (place.device->is_infiniband) {
		memset(address, 0, SIM_MAX_LINK_ADDRESS);
		memcpy(address + SIM_MAX_LINK_ADDRESS - sizeof(gid->raw), gid->raw,
		       sizeof(gid->raw));
		return SIM_MAX_LINK_ADDRESS;
	}
	memcpy(address, gid->raw + sizeof(gid->raw) - ETH_ALEN, ETH_ALEN);
	address[0] = 2; /* locally administered */
	return ETH_ALEN;
}

int topology_gid_index(struct sim_port_ref place, const union ibv_gid *gid)
{
	union ibv_gid each;

	for (unsigned int i = 0; i < topology_gid_count(place.device); i++)
		if (topology_gid(place, i, &each) && !memcmp(each.raw, gid->raw, sizeof(each.raw)))
			return (int)i;
	return -1;
}

struct ibv_port_attr topology_port_attr(struct sim_port_ref place)
{
	const bool is_infiniband = place.device->is_infiniband;

	return (struct ibv_port_attr){
		.state = place.port->active ? IBV_PORT_ACTIVE : IBV_PORT_DOWN,
		.max_mtu = IBV_MTU_4096,
		.active_mtu = is_infiniband ? SIM_INFINIBAND_MTU : SIM_ROCE_MTU,
		.gid_tbl_len = (int)topology_gid_count(place.device),
		.port_cap_flags = IBV_PORT_CM_SUP | (is_infiniband ? 0 : IBV_PORT_IP_BASED_GIDS),
		.max_msg_sz = SIM_MAX_MESSAGE,
		.pkey_tbl_len = is_infiniband ? 2 : 1,
		.lid = place.port->lid,
		.sm_lid = is_infiniband ? SIM_SM_LID : 0,
		.max_vl_num = 1,
		.subnet_timeout = is_infiniband ? SIM_PACKET_LIFE : 0,
		.active_width = WIDTH_4X,
		.active_speed = SPEED_2_5_GBPS,
		.phys_state = place.port->active ? PHYSICAL_LINK_UP : PHYSICAL_DISABLED,
		.link_layer = is_infiniband ? IBV_LINK_LAYER_INFINIBAND : IBV_LINK_LAYER_ETHERNET,
		.flags = is_infiniband ? 0 : IBV_QPF_GRH_REQUIRED,
	};
}
