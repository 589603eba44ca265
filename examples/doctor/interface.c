// SPDX-License-Identifier: BSD-2-Clause
/* A port's network interface and IP address, found without the connection manager. */
#include <ifaddrs.h>
#include <net/ethernet.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <string.h>

#include "checks.h"
#include "netlink.h"

/* An IPoIB address is a QP number and a GID, whose subnet prefix may be out of date. */
#define IPOIB_ADDRESS_SIZE 20

struct search {
	struct ibv_context *verbs;
	const struct port *port;
	int gid_count;
	struct ibv_gid_entry first_gid;
	uint32_t base; /* the index of an Ethernet port's own interface here, or 0 */
	struct ifaddrs *list;
};

/*
 * The index in a GID entry may be that of another namespace's interface, whereas RDMA netlink names
 * only an interface of the caller's namespace. Returns true if the port's interface is in another.
 */
static bool find_base(struct search *search)
{
	const uint32_t device = (uint32_t)ibv_get_device_index(search->verbs->device);
	const uint32_t number = search->port->number;
	struct netlink_message message =
		netlink_request(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET), 0);

	netlink_append(&message, RDMA_NLDEV_ATTR_DEV_INDEX, &device, sizeof(device));
	netlink_append(&message, RDMA_NLDEV_ATTR_PORT_INDEX, &number, sizeof(number));
	if (netlink_exchange(NETLINK_RDMA, &message)) {
		search->base = search->first_gid.ndev_ifindex;
		return false;
	}
	netlink_extract(&message, RDMA_NLDEV_ATTR_NDEV_INDEX, &search->base, sizeof(search->base));
	/* An iWARP port always has an interface, though its GID entry names none. */
	return !search->base && (search->port->is_iwarp || search->first_gid.ndev_ifindex);
}

/* Whether an AF_PACKET entry is the port's interface, or one on top of it such as a VLAN. */
static bool is_link_of_port(const struct search *search, const struct ifaddrs *entry)
{
	const struct sockaddr_ll *link = (const void *)entry->ifa_addr;
	const union ibv_gid *gid = &search->first_gid.gid;
	const size_t guid_size = sizeof(gid->global.interface_id);
	const uint8_t *address;

	if (!link || link->sll_family != AF_PACKET)
		return false;
	/* libc makes room for addresses that are longer than sll_addr. */
	address = (const uint8_t *)link + offsetof(struct sockaddr_ll, sll_addr);
	if (search->port->is_infiniband)
		return link->sll_hatype == ARPHRD_INFINIBAND &&
		       link->sll_halen == IPOIB_ADDRESS_SIZE &&
		       !memcmp(address + IPOIB_ADDRESS_SIZE - guid_size, &gid->global.interface_id,
			       guid_size);
	return (uint32_t)link->sll_ifindex == search->base ||
	       (search->port->is_iwarp && link->sll_hatype == ARPHRD_ETHER &&
		!memcmp(address, gid->raw, ETH_ALEN));
}

/* On RoCE, each address of an interface on top of the port is a GID. */
static bool is_gid_of_port(const struct search *search, const union address *address,
			   uint32_t index)
{
	struct in6_addr gid = { .s6_addr = { [10] = 0xff, [11] = 0xff } };
	struct ibv_gid_entry entry;

	if (address->any.sa_family == AF_INET)
		memcpy(&gid.s6_addr[12], &address->ipv4.sin_addr, sizeof(struct in_addr));
	else
		gid = address->ipv6.sin6_addr;
	for (int i = 0; i < search->gid_count; i++) {
		if (!ibv_query_gid_ex(search->verbs, search->port->number, (uint32_t)i, &entry,
				      0) &&
		    entry.ndev_ifindex == index && !memcmp(&entry.gid, &gid, sizeof(gid)))
			return true;
	}
	return false;
}

/* An IPv4 entry may have a label, such as eth0:1, in place of its interface's name. */
static bool is_address_of_port(const struct search *search, const struct ifaddrs *entry)
{
	const uint32_t index = if_nametoindex(entry->ifa_name);

	for (const struct ifaddrs *link = search->list; link; link = link->ifa_next) {
		if (is_link_of_port(search, link) && if_nametoindex(link->ifa_name) == index)
			return true;
	}
	return is_gid_of_port(search, (const void *)entry->ifa_addr, index);
}

/* Higher is better, and 0 is for an entry that is not the port's. */
static int rank(const struct search *search, const struct ifaddrs *entry)
{
	const union address *address = (const void *)entry->ifa_addr;
	const int family = address ? address->any.sa_family : AF_UNSPEC;

	if (is_link_of_port(search, entry))
		return 1;
	if ((family != AF_INET && family != AF_INET6) || !is_address_of_port(search, entry))
		return 0;
	if (family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&address->ipv6.sin6_addr))
		return 2;
	return (family == AF_INET ? 4 : 3) + (entry->ifa_flags & IFF_UP ? 2 : 0);
}

static void note_best_entry(const struct search *search, struct port *port)
{
	int best = 0;

	for (const struct ifaddrs *entry = search->list; entry; entry = entry->ifa_next) {
		const int score = rank(search, entry);

		if (score <= best)
			continue;
		best = score;
		snprintf(port->interface, sizeof(port->interface), "%.*s",
			 (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
		port->is_interface_down = !(entry->ifa_flags & IFF_UP);
		port->has_routable_address = score > 2;
		if (score > 1)
			port->address = address_host(entry->ifa_addr);
	}
}

void find_interface(struct port *port, struct ibv_context *verbs, int gid_table_length)
{
	const bool is_roce = !port->is_infiniband && !port->is_iwarp;
	struct search search = { verbs, port, .gid_count = is_roce ? gid_table_length : 0 };
	bool has_interface_somewhere;

	ibv_query_gid_ex(verbs, port->number, 0, &search.first_gid, 0);
	/* Once it is loaded, ib_ipoib gives each port an interface that cannot be deleted. */
	has_interface_somewhere =
		port->is_infiniband ? exists("/sys/module/ib_ipoib") : find_base(&search);
	if (getifaddrs(&search.list))
		return;
	note_best_entry(&search, port);
	freeifaddrs(search.list);
	port->is_in_other_namespace = has_interface_somewhere && !port->interface[0];
}
