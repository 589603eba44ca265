// SPDX-License-Identifier: BSD-2-Clause
#include "sim/common/topology.h"

#include <string.h>

enum {
	IPV4_IN_GID_BITS = 96,
};

static const struct sim_device *next_device(const struct sim_topology *topology,
					    const struct sim_device *after)
{
	const struct sim_device *next = NULL;

	for (uint32_t i = 0; i < topology->device_count; i++) {
		const struct sim_device *each = &topology->devices[i];

		if (each->present && (!after || each->index > after->index) &&
		    (!next || each->index < next->index))
			next = each;
	}
	return next;
}

bool topology_next(const struct sim_topology *topology, struct sim_port_ref *place)
{
	if (place->device && sim_port_number(*place) < place->device->port_count) {
		place->port++;
		return true;
	}
	place->device = next_device(topology, place->device);
	place->port = place->device ? place->device->ports : NULL;
	return place->device;
}

const struct sim_device *topology_device(const struct sim_topology *topology, uint32_t index)
{
	for (uint32_t i = 0; i < topology->device_count; i++)
		if (topology->devices[i].present && topology->devices[i].index == index)
			return &topology->devices[i];
	return NULL;
}

struct sim_port_ref topology_find_lid(const struct sim_topology *topology, uint16_t lid)
{
	struct sim_port_ref place = { 0 };

	while (lid && topology_next(topology, &place) && place.port->lid != lid)
		continue;
	return place;
}

struct sim_port_ref topology_find_gid(const struct sim_topology *topology, const union ibv_gid *gid,
				      bool on_infiniband)
{
	struct sim_port_ref place = { 0 };

	while (topology_next(topology, &place))
		if (place.device->is_infiniband == on_infiniband &&
		    topology_gid_index(place, gid) >= 0)
			break;
	return place;
}

static bool address_matches(const union sockaddr_any *own, const union sockaddr_any *ip)
{
	return sockaddr_same_host(own, ip) &&
	       (ip->sa.sa_family != AF_INET6 || !ip->in6.sin6_scope_id || !own->in6.sin6_scope_id ||
		ip->in6.sin6_scope_id == own->in6.sin6_scope_id);
}

struct sim_port_ref topology_find_ip(const struct sim_topology *topology,
				     const union sockaddr_any *ip, const struct sim_address **found)
{
	struct sim_port_ref place = { 0 };

	while (topology_next(topology, &place))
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

struct sim_port_ref topology_find_source(const struct sim_topology *topology,
					 const union sockaddr_any *ip,
					 const struct sim_address **found)
{
	struct sim_port_ref place = topology_find_ip(topology, ip, found);

	if (place.port && !(*found)->is_remote)
		return place;
	for (place = (struct sim_port_ref){ 0 }; topology_next(topology, &place);)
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

int topology_gid_index(struct sim_port_ref place, const union ibv_gid *gid)
{
	union ibv_gid each;

	for (unsigned int i = 0; i < topology_gid_count(place.device); i++)
		if (topology_gid(place, i, &each) && !memcmp(each.raw, gid->raw, sizeof(each.raw)))
			return (int)i;
	return -1;
}
