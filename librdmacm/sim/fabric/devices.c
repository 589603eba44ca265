// SPDX-License-Identifier: BSD-2-Clause
#include "sim/fabric/devices.h"

#include <ifaddrs.h>
#include <stdio.h>

#include "sim/fabric/board.h"
#include "util/macros.h"

#define FIRST_GUID	  UINT64_C(0x0002000000000000)
#define LINK_LOCAL_PREFIX UINT64_C(0xfe80000000000000)

enum {
	/* Of the interfaces that only the simulator has. */
	FIRST_INTERFACE_INDEX = 10000,
};

static void add_address(struct sim_port *port, const struct sim_address *address)
{
	for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++)
		if (!port->addresses[i].ip.sa.sa_family) {
			port->addresses[i] = *address;
			return;
		}
}

static void add_hosts_addresses(struct sim_port *port)
{
	struct ifaddrs *all;

	if (getifaddrs(&all))
		return;
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		struct sim_address address = { .ip = sockaddr_load(each->ifa_addr),
					       .pkey = SIM_DEFAULT_PKEY,
					       .is_hosts = true };

		if (!(each->ifa_flags & IFF_UP) || !sockaddr_is_specific(&address.ip))
			continue;
		snprintf(address.interface, sizeof(address.interface), "%s", each->ifa_name);
		address.interface_index = if_nametoindex(each->ifa_name);
		address.prefix_length = address.ip.sa.sa_family == AF_INET ? 24 : 64;
		add_address(port, &address);
	}
	freeifaddrs(all);
}

/* The addresses by which the library chooses port `number`. They need no network. */
static void add_loopback_addresses(struct sim_port *port, uint32_t number, const char *interface)
{
	const __be32 ipv4 = htobe32(INADDR_LOOPBACK + number);
	struct sim_address address = { .ip = sockaddr_from_host(AF_INET, &ipv4),
				       .interface_index = FIRST_INTERFACE_INDEX + number,
				       .pkey = SIM_DEFAULT_PKEY,
				       .prefix_length = 32 };

	snprintf(address.interface, sizeof(address.interface), "%s", interface);
	add_address(port, &address);
	address.ip = sockaddr_from_host(AF_INET6, &in6addr_loopback);
	address.ip.in6.sin6_scope_id = number;
	address.prefix_length = 128;
	add_address(port, &address);
}

static void add_device(const char *name, bool is_infiniband)
{
	const uint32_t slot = board->topology.device_count++;
	struct sim_device *device = &board->topology.devices[slot];
	struct sim_port *port = device->ports;
	const uint64_t guid = FIRST_GUID | (uint64_t)(slot + 1) << 16;

	snprintf(device->name, sizeof(device->name), "%s", name);
	device->guid = htobe64(guid);
	device->index = slot;
	device->port_count = 1;
	device->is_infiniband = is_infiniband;
	device->present = true;
	port->gid.global.subnet_prefix = htobe64(LINK_LOCAL_PREFIX);
	port->gid.global.interface_id = htobe64(guid + 1);
	port->lid = is_infiniband ? (uint16_t)(SIM_SM_LID + 1 + slot) : 0;
	port->active = true;
	if (!is_infiniband)
		add_hosts_addresses(port);
	add_loopback_addresses(port, slot + 1, name);
}

int devices_add_defaults(void)
{
	add_device("simib0", true);
	add_device("simroce0", false);
	return 0;
}
