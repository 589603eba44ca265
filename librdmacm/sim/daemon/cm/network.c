// SPDX-License-Identifier: BSD-2-Clause
/* Questions about the topology that only the connection manager asks. */
#include "sim/daemon/cm/internal.h"

#include "sim/daemon/daemon.h"

enum {
	PARTITION_MASK = 0x7fff,
};

bool network_port_works(struct sim_place place)
{
	return place.device && place.device->present && place.port->active &&
	       (!place.device->is_infiniband || place.port->lid);
}

bool network_same_partition(uint16_t a, uint16_t b)
{
	return !((a ^ b) & PARTITION_MASK);
}

int network_pkey_index(struct sim_place place, uint16_t pkey)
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

struct attachment network_find_owner(const union sockaddr_any *ip)
{
	struct attachment owner = { 0 };

	owner.place = topology_find_ip(&board->topology, ip, &owner.address);
	return owner;
}

struct attachment network_find_interface(uint32_t index)
{
	struct sim_place place = { 0 };

	while (topology_next(&board->topology, &place))
		for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++)
			if (place.port->addresses[i].interface_index == index)
				return (struct attachment){ place, &place.port->addresses[i] };
	return (struct attachment){ 0 };
}

bool network_is_machines(const union sockaddr_any *ip)
{
	const struct sim_address *each;

	for (size_t i = 0; (each = machine_address(i)); i++)
		if (sockaddr_same_host(&each->ip, ip))
			return true;
	return false;
}

const struct sim_address *network_address_on(struct sim_place place, const union sockaddr_any *ip)
{
	for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++)
		if (sockaddr_same_host(&place.port->addresses[i].ip, ip))
			return &place.port->addresses[i];
	return NULL;
}

const struct sim_address *network_loopback_on(struct sim_place place, int family)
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

struct attachment network_find_source_for(const union sockaddr_any *ip)
{
	struct attachment found = { 0 };

	if (!network_is_multicast(ip)) {
		found.place = topology_find_source(&board->topology, ip, &found.address);
		return found;
	}
	while (topology_next(&board->topology, &found.place))
		for (size_t i = 0; i < SIM_MAX_ADDRESSES && network_port_works(found.place); i++) {
			const struct sim_address *each = &found.place.port->addresses[i];

			if (each->ip.sa.sa_family == ip->sa.sa_family && !each->is_remote) {
				found.address = each;
				return found;
			}
		}
	return found;
}
