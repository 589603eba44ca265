// SPDX-License-Identifier: BSD-2-Clause

#include <ifaddrs.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <sys/param.h>

#include "cm/device/device.h"
#include "cm/wire/wire.h"
#include "common/lock.h"
#include "common/macros.h"

/* An IPoIB hardware address is a QP number and a GID. The broadcast GID holds the pkey. */
enum {
	IPOIB_ADDR_SIZE = 20,
	IPOIB_GID_OFFSET = 4,
	IPOIB_PKEY_OFFSET = 8,
};

int port_query(struct ibv_context *verbs, uint8_t number, struct port *port)
{
	int ret;

	*port = (struct port){ .verbs = verbs, .number = number };
	ret = verbs_error(ibv_query_port(verbs, number, &port->attr));
	if (verbs->device->transport_type == IBV_TRANSPORT_IWARP)
		port->transport = PORT_IWARP;
	else if (port->attr.link_layer == IBV_LINK_LAYER_ETHERNET)
		port->transport = PORT_ROCE;
	return ret;
}

static int append_ports(struct port_list *list, struct ibv_context *verbs)
{
	struct ibv_device_attr attr = { .phys_port_cnt = 0 };
	struct port *ports;
	int ret = verbs_error(ibv_query_device(verbs, &attr));

	/* A device that is being removed has no ports to offer. */
	if (ret || !attr.phys_port_cnt)
		return is_exhaustion(ret) ? ret : 0;
	ports = reallocarray(list->ports, list->count + attr.phys_port_cnt, sizeof(*ports));
	if (!ports)
		return -ENOMEM;
	list->ports = ports;

	/* A port that cannot be queried counts as down, and so keeps the numbering. */
	for (unsigned int number = 1; number <= attr.phys_port_cnt; number++) {
		ret = port_query(verbs, (uint8_t)number, &ports[list->count++]);
		if (is_exhaustion(ret))
			return ret;
	}
	return 0;
}

int port_list_get(struct port_list *list)
{
	int count;
	int ret = 0;

	*list = (struct port_list){ .count = 0 };
	count = device_list_get(&list->devices);
	if (count < 0)
		return count;
	for (int i = 0; !ret && i < count; i++)
		ret = append_ports(list, list->devices[i]);
	if (ret)
		port_list_put(list);
	return ret;
}

void port_list_put(struct port_list *list)
{
	free(list->ports);
	device_list_put(list->devices);
}

static int choose_pkey(const struct port *port, __be16 *chosen)
{
	const __be16 full = htobe16(PKEY_FULL_MEMBER);
	int ret = verbs_error(ibv_query_pkey(port->verbs, port->number, 0, chosen));
	__be16 pkey;

	if (ret || *chosen & full)
		return ret;
	/* A table can hold both kinds of membership. */
	pkey = *chosen | full;
	ret = pkey == full ? -ENOENT : port_check_membership(port, pkey);
	for (int index = 1; ret && !is_exhaustion(ret) && index < port->attr.pkey_tbl_len;
	     index++) {
		ret = verbs_error(ibv_query_pkey(port->verbs, port->number, index, &pkey));
		if (!ret && (!(pkey & full) || pkey == full))
			ret = -ENOENT;
	}
	if (!ret)
		*chosen = pkey;
	return is_exhaustion(ret) ? ret : 0;
}

int port_ib_address(const struct port *port, union sockaddr_any *addr)
{
	union ibv_gid gid;
	__be16 pkey;
	int ret = verbs_error(ibv_query_gid(port->verbs, port->number, 0, &gid));

	if (!ret)
		ret = choose_pkey(port, &pkey);
	if (ret)
		return ret;
	*addr = sockaddr_from_host(AF_IB, &gid);
	addr->ib.sib_pkey = pkey;
	return 0;
}

/* Finds the entry for a GID. With NULL for the GID, the first entry. */
static bool find_gid(const struct port *port, const union ibv_gid *gid, struct ibv_gid_entry *entry)
{
	for (int i = 0; i < port->attr.gid_tbl_len; i++)
		if (!ibv_query_gid_ex(port->verbs, port->number, (uint32_t)i, entry, 0) &&
		    (!gid || !memcmp(entry->gid.raw, gid->raw, sizeof(gid->raw))))
			return true;
	return false;
}

bool port_has_gid(const struct port *port, const union ibv_gid *gid)
{
	struct ibv_gid_entry entry;

	return find_gid(port, gid, &entry);
}

/* libibverbs reads the table from sysfs, and takes any failure for its end. */
static int find_pkey(struct ibv_context *verbs, uint8_t number, __be16 pkey)
{
	int index;

	errno = 0;
	index = ibv_get_pkey_index(verbs, number, pkey);
	if (index >= 0)
		return index;
	return is_exhaustion(-errno) ? -errno : -ENOENT;
}

int port_pkey_index(struct ibv_context *verbs, uint8_t number, __be16 pkey)
{
	const __be16 full = htobe16(PKEY_FULL_MEMBER);
	const int index = find_pkey(verbs, number, pkey | full);

	return index == -ENOENT ? find_pkey(verbs, number, pkey & ~full) : index;
}

int port_check_membership(const struct port *port, __be16 pkey)
{
	const __be16 full = htobe16(PKEY_FULL_MEMBER);
	int index = find_pkey(port->verbs, port->number, pkey | full);

	if (index != -ENOENT)
		return MIN(index, 0);
	index = find_pkey(port->verbs, port->number, pkey & ~full);
	return index < 0 ? index : -EHOSTUNREACH;
}

/* getifaddrs() makes room for a long address behind the eight bytes that the struct declares. */
static const uint8_t *hardware_addr(const struct sockaddr *link)
{
	return (const uint8_t *)link + offsetof(struct sockaddr_ll, sll_addr);
}

static const struct sockaddr_ll *link_addr(const struct ifaddrs *link)
{
	return (const void *)link->ifa_addr;
}

/* The entry that describes the interface of `addr`, whose own name may be an alias like "ib0:1". */
static const struct ifaddrs *find_link(const struct ifaddrs *all, const struct ifaddrs *addr)
{
	const size_t length = strcspn(addr->ifa_name, ":");

	for (const struct ifaddrs *link = all; link; link = link->ifa_next)
		if (link->ifa_addr && link->ifa_addr->sa_family == AF_PACKET &&
		    !strncmp(link->ifa_name, addr->ifa_name, length) && !link->ifa_name[length])
			return link;
	return NULL;
}

static bool is_ipoib(const struct ifaddrs *link)
{
	return link && link_addr(link)->sll_hatype == ARPHRD_INFINIBAND &&
	       link_addr(link)->sll_halen == IPOIB_ADDR_SIZE && link->ifa_broadaddr;
}

static __be16 ipoib_pkey(const struct ifaddrs *link)
{
	__be16 pkey;

	memcpy(&pkey, hardware_addr(link->ifa_broadaddr) + IPOIB_PKEY_OFFSET, sizeof(pkey));
	return pkey;
}

/* Whether an interface is on the port, by the tests that the kernel uses to bind an id. */
static bool lies_on(const struct port *port, const struct ifaddrs *link,
		    const union sockaddr_any *ip)
{
	const uint8_t *hardware = hardware_addr(link->ifa_addr);
	const uint32_t index = (uint32_t)link_addr(link)->sll_ifindex;
	const union ibv_gid as_gid = sockaddr_gid(ip);
	struct ibv_gid_entry entry;

	if (port->transport == PORT_ROCE)
		return link_addr(link)->sll_hatype == ARPHRD_ETHER &&
		       find_gid(port, &as_gid, &entry);
	if (!find_gid(port, NULL, &entry))
		return false;
	if (port->transport == PORT_INFINIBAND)
		return is_ipoib(link) &&
		       !memcmp(hardware + IPOIB_GID_OFFSET, entry.gid.raw, sizeof(entry.gid.raw));
	/* An iWARP port's GID is its MAC address; newer kernels name the interface as well. */
	if (entry.ndev_ifindex)
		return entry.ndev_ifindex == index;
	return link_addr(link)->sll_halen == ETH_ALEN && !memcmp(hardware, entry.gid.raw, ETH_ALEN);
}

static int list_interfaces(struct ifaddrs **all)
{
	const int state = cancel_disable();
	const int ret = getifaddrs(all) ? last_error() : 0;

	cancel_restore(state);
	return ret;
}

/* How well an address serves a port that talks to itself. */
enum merit {
	NO_ADDRESS,
	IN_LIMITED_PARTITION,
	LINK_LOCAL,
	BEST,
};

static enum merit merit_of(const struct port *port, const struct ifaddrs *link,
			   const union sockaddr_any *ip)
{
	if (port->transport == PORT_INFINIBAND &&
	    port_check_membership(port, ipoib_pkey(link)) == -EHOSTUNREACH)
		return IN_LIMITED_PARTITION;
	/* Only a link-local address has a scope. */
	return ip->sa.sa_family == AF_INET6 && ip->in6.sin6_scope_id ? LINK_LOCAL : BEST;
}

int port_ip_address(const struct port *port, int family, union sockaddr_any *addr)
{
	enum merit best = NO_ADDRESS;
	struct ifaddrs *all;
	const int ret = list_interfaces(&all);

	if (ret)
		return ret;
	for (const struct ifaddrs *each = all; each && best != BEST; each = each->ifa_next) {
		const union sockaddr_any ip = sockaddr_load(each->ifa_addr);
		const struct ifaddrs *link =
			ip.sa.sa_family == family ? find_link(all, each) : NULL;
		enum merit merit;

		/* An InfiniBand port stays active while its interface is down. */
		if (!link || !(link->ifa_flags & IFF_UP) || !lies_on(port, link, &ip))
			continue;
		merit = merit_of(port, link, &ip);
		if (merit < best)
			continue;
		best = merit;
		*addr = ip;
	}
	freeifaddrs(all);
	return best ? 0 : -EADDRNOTAVAIL;
}

/* All interfaces of a port, whatever their partitions, have the same link-local address. */
static bool is_meant(const union sockaddr_any *own, const union sockaddr_any *ip)
{
	return sockaddr_same_host(own, ip) &&
	       (!sockaddr_is_link_local(ip) || own->in6.sin6_scope_id == ip->in6.sin6_scope_id);
}

int port_ipoib_address(const union sockaddr_any *ip, union sockaddr_any *addr)
{
	struct ifaddrs *all;
	int ret = list_interfaces(&all);

	if (ret)
		return ret;
	ret = -EADDRNOTAVAIL;
	for (const struct ifaddrs *each = all; each && ret; each = each->ifa_next) {
		const union sockaddr_any own = sockaddr_load(each->ifa_addr);
		const struct ifaddrs *link = is_meant(&own, ip) ? find_link(all, each) : NULL;

		if (!is_ipoib(link))
			continue;
		*addr = sockaddr_from_host(AF_IB, hardware_addr(link->ifa_addr) + IPOIB_GID_OFFSET);
		addr->ib.sib_pkey = ipoib_pkey(link);
		ret = 0;
	}
	freeifaddrs(all);
	return ret;
}
