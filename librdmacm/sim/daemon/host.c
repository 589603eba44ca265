// SPDX-License-Identifier: BSD-2-Clause
/* A snapshot of the machine's real interfaces and addresses. */
#include "sim/daemon/daemon.h"

#include <ifaddrs.h>
#include <stdio.h>
#include <string.h>

#include "common/macros.h"

static struct sim_address addresses[SIM_MAX_DEVICES * SIM_MAX_PORTS * SIM_MAX_ADDRESSES];
static size_t address_count;
static struct if_nameindex *interfaces;

uint32_t host_interface_index(const char *name)
{
	for (const struct if_nameindex *each = interfaces; each && each->if_index; each++)
		if (!strcmp(each->if_name, name))
			return each->if_index;
	return 0;
}

static uint8_t prefix_length(const struct sockaddr *netmask)
{
	const union sockaddr_any mask = sockaddr_load(netmask);
	int bits = 0;

	if (mask.sa.sa_family == AF_INET)
		return (uint8_t)__builtin_popcount(be32toh(mask.in.sin_addr.s_addr));
	for (size_t i = 0; i < sizeof(mask.in6.sin6_addr); i++)
		bits += __builtin_popcount(mask.in6.sin6_addr.s6_addr[i]);
	return (uint8_t)bits;
}

static void note_addresses(const struct ifaddrs *all, bool link_local)
{
	for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
		struct sim_address address = { .ip = sockaddr_load(each->ifa_addr),
					       .pkey = SIM_DEFAULT_PKEY,
					       .prefix_length = prefix_length(each->ifa_netmask) };

		if (!(each->ifa_flags & IFF_UP) || !sockaddr_is_specific(&address.ip) ||
		    sockaddr_is_link_local(&address.ip) != link_local ||
		    address_count == ARRAY_SIZE(addresses))
			continue;
		/* "lo" must not pass for a port's interface. An alias is named like "eth0:1". */
		if (!(each->ifa_flags & IFF_LOOPBACK))
			snprintf(address.interface, sizeof(address.interface), "%.*s",
				 (int)strcspn(each->ifa_name, ":"), each->ifa_name);
		addresses[address_count++] = address;
	}
}

void host_read(void)
{
	struct ifaddrs *all;

	if (interfaces)
		if_freenameindex(interfaces);
	interfaces = if_nameindex();
	address_count = 0;
	if (getifaddrs(&all))
		return;
	note_addresses(all, false);
	note_addresses(all, true);
	freeifaddrs(all);
}

const struct sim_address *host_address(size_t index)
{
	return index < address_count ? &addresses[index] : NULL;
}
