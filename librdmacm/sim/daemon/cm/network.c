// SPDX-License-Identifier: BSD-2-Clause
/* Topology queries that only the connection manager needs. */
#include "sim/daemon/cm/internal.h"

#include "sim/daemon/daemon.h"

enum {
	PARTITION_MASK = 0x7fff,
};

bool network_port_works(struct sim_port_ref place)
{
	return place.device && place.device->present && place.port->active &&
	       (!place.device->is_infiniband || place.port->lid);
}

bool network_same_partition(uint16_t a, uint16_t b)
{
	return !((a ^ b) & PARTITION_MASK);
}

int network_pkey_index(struct sim_port_ref place, uint16_t pkey)
{
	if (network_same_partition(pkey, SIM_DEFAULT_PKEY))
		return 0;
	return place.device->is_infiniband && network_same_partition(pkey, SIM_SECOND_PKEY) ? 1
											    : -1;
}

uint16_t network_pkey_at(int index)
{
	return index ? SIM_SECOND_PKEY : SIM_DEFAULT_PKEY;
}

struct port_address network_find_owner(unsigned int host, const union sockaddr_any *ip)
{
	struct port_address owner = { 0 };

	owner.place = topology_find_ip(&topology_page->topology, host, ip, &owner.address);
	return owner;
}

struct port_address network_find_interface(unsigned int host, uint32_t index)
{
	struct sim_port_ref place = { 0 };

	while (topology_next(&topology_page->topology, host, &place))
		for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++)
			if (place.port->addresses[i].interface_index == index)
				return (struct port_address){ place, &place.port->addresses[i] };
	return (struct port_address){ 0 };
}

bool network_host_has(const union sockaddr_any *ip)
{
	const struct sim_address *each;

	for (size_t i = 0; (each = host_address(i)); i++)
		if (sockaddr_same_host(&each->ip, ip))
			return true;
	return false;
}

const struct sim_address *network_address_on(struct sim_port_ref place,
					     const union sockaddr_any *ip)
{
	for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++)
		if (sockaddr_same_host(&place.port->addresses[i].ip, ip))
			return &place.port->addresses[i];
	return NULL;
}

const struct sim_address *network_loopback_on(struct sim_port_ref place, int family)
{
	for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++) {
		const struct sim_address *each = &place.port->addresses[i];

		if (each->ip.sa.sa_family == family && sockaddr_is_loopback(&each->ip))
			return each;
	}
	return NULL;
}

bool network_is_multicast(const union sockaddr_any *ip)
{
	if (ip->sa.sa_family == AF_INET)
		return IN_MULTICAST(be32toh(ip->in.sin_addr.s_addr));
	return ip->sa.sa_family == AF_INET6 && ip->in6.sin6_addr.s6_addr[0] == 0xff;
}

struct port_address network_find_source_for(unsigned int host, const union sockaddr_any *ip)
{
	struct port_address found = { 0 };

	if (!network_is_multicast(ip)) {
		found.place =
			topology_find_source(&topology_page->topology, host, ip, &found.address);
		return found;
	}
	while (topology_next(&topology_page->topology, host, &found.place))
		for (size_t i = 0; i < SIM_MAX_ADDRESSES && network_port_works(found.place); i++) {
			const struct sim_address *each = &found.place.port->addresses[i];

			if (each->ip.sa.sa_family == ip->sa.sa_family && !each->is_remote) {
				found.address = each;
				return found;
			}
		}
	return found;
}
