// SPDX-License-Identifier: BSD-2-Clause
/*
 * Adds the ports' interfaces to the host's, since RDMA programs use them to match IP addresses to
 * ports. A program that has not loaded libibverbs sees only the host's.
 */
#include <ifaddrs.h>
#include <net/ethernet.h>
#include <net/if_arp.h>
#include <netdb.h>
#include <netpacket/packet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/api.h"
#include "common/macros.h"
#include "sim/libc/session.h"
#include "sim/libc/verbs_library.h"
#include "sim/libc/wrappers.h"

DECLARE_NEXT(getifaddrs)
DECLARE_NEXT(freeifaddrs)
DECLARE_NEXT(if_nametoindex)
DECLARE_NEXT(if_indextoname)
DECLARE_NEXT(getaddrinfo)

enum {
	IPOIB_PKEY_OFFSET = 8,
};

union any_address {
	union sockaddr_any ip;
	struct sockaddr_ll link;
	uint8_t bytes[offsetof(struct sockaddr_ll, sll_addr) + SIM_MAX_LINK_ADDRESS];
};

struct entry {
	/* Must be first: freeifaddrs() knows our lists by a name directly before the head. */
	char name[IF_NAMESIZE];
	struct ifaddrs shown;
	union any_address addr, netmask, broadcast;
};

/* Entries that are copied from the host's list still point into it. */
struct interface_list {
	struct ifaddrs *host_list;
	struct sim_topology topology;
	size_t count;
	struct entry entries[];
};

/* An iterator over the addresses of all ports. Start with a zeroed one. */
struct cursor {
	struct sim_port_ref place;
	const struct sim_address *address;
};

static bool advance(const struct sim_topology *topology, struct cursor *at)
{
	do {
		if (at->address && ++at->address < at->place.port->addresses + SIM_MAX_ADDRESSES)
			continue;
		if (!topology_next(topology, session_host(), &at->place))
			return false;
		at->address = at->place.port->addresses;
	} while (!sim_address_is_shown(at->address));
	return true;
}

/* Whether the address is on the named interface. An alias such as "eth0:1" counts as "eth0". */
static bool lies_on(const char *name, const struct sim_address *address)
{
	const size_t length = strcspn(name, ":");

	return length == strlen(address->interface) && !memcmp(name, address->interface, length);
}

/* Finds the interface's first address. */
static bool find_interface(const struct sim_topology *topology, const char *name, struct cursor *at)
{
	*at = (struct cursor){ 0 };
	while (advance(topology, at))
		if (lies_on(name, at->address))
			return true;
	return false;
}

static const struct sim_topology_page *page_to_show(void)
{
	return session_fabric() && program_uses_verbs() ? session_topology_page() : NULL;
}

static struct entry *append(struct interface_list *list, const char *name,
			    const struct ifaddrs *shown)
{
	struct entry *entry = &list->entries[list->count++];

	memcpy(entry->name, name, strnlen(name, sizeof(entry->name) - 1));
	entry->shown = *shown;
	entry->shown.ifa_name = entry->name;
	entry->shown.ifa_next = NULL;
	if (entry != list->entries)
		entry[-1].shown.ifa_next = &entry->shown;
	return entry;
}

static struct entry *append_own(struct interface_list *list, struct cursor at)
{
	const unsigned int flags =
		IFF_UP | IFF_BROADCAST | IFF_MULTICAST | (at.place.port->active ? IFF_RUNNING : 0);
	struct entry *entry =
		append(list, at.address->interface, &(struct ifaddrs){ .ifa_flags = flags });

	entry->shown.ifa_addr = &entry->addr.ip.sa;
	return entry;
}

static void append_link(struct interface_list *list, struct cursor at)
{
	/* The all-hosts multicast GID, into which the partition goes. */
	static const uint8_t ipoib_broadcast[SIM_MAX_LINK_ADDRESS] = {
		0, 0xff, 0xff, 0xff, 0xff, 0x12, 0x40, 0x1b, [16] = 0xff, 0xff, 0xff, 0xff
	};
	const bool is_ipoib = at.place.device->is_infiniband;
	const __be16 pkey = htobe16(at.address->pkey);
	struct entry *entry = append_own(list, at);
	uint8_t *own = entry->addr.bytes + offsetof(struct sockaddr_ll, sll_addr);
	uint8_t *all = entry->broadcast.bytes + offsetof(struct sockaddr_ll, sll_addr);

	entry->addr.link = (struct sockaddr_ll){
		.sll_family = AF_PACKET,
		.sll_ifindex = (int)at.address->interface_index,
		.sll_hatype = is_ipoib ? ARPHRD_INFINIBAND : ARPHRD_ETHER,
	};
	entry->addr.link.sll_halen = (uint8_t)topology_link_address(at.place, own);
	entry->broadcast = entry->addr;
	entry->shown.ifa_broadaddr = &entry->broadcast.ip.sa;
	if (is_ipoib) {
		memcpy(all, ipoib_broadcast, sizeof(ipoib_broadcast));
		memcpy(all + IPOIB_PKEY_OFFSET, &pkey, sizeof(pkey));
	} else {
		memset(all, 0xff, ETH_ALEN);
	}
}

static void append_address(struct interface_list *list, struct cursor at)
{
	struct entry *entry = append_own(list, at);
	uint8_t mask[sizeof(struct in6_addr)] = { 0 };

	for (unsigned int bit = 0; bit < at.address->prefix_length; bit++)
		mask[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
	entry->addr.ip = at.address->ip;
	entry->netmask.ip = sockaddr_from_host(at.address->ip.sa.sa_family, mask);
	entry->shown.ifa_netmask = &entry->netmask.ip.sa;
	if (at.address->ip.sa.sa_family == AF_INET) {
		entry->broadcast.ip = at.address->ip;
		entry->broadcast.ip.in.sin_addr.s_addr |= ~entry->netmask.ip.in.sin_addr.s_addr;
		entry->shown.ifa_broadaddr = &entry->broadcast.ip.sa;
	}
}

/* A tunnel's link has no address at all. */
static bool is_link(const struct ifaddrs *entry)
{
	return !entry->ifa_addr || entry->ifa_addr->sa_family == AF_PACKET;
}

static bool is_ethernet(const struct ifaddrs *link)
{
	const struct sockaddr_ll *addr = (const void *)link->ifa_addr;

	return addr && addr->sll_hatype == ARPHRD_ETHER;
}

/* A host interface that a port uses must look like one with that port's link layer. */
static bool is_replaced(const struct sim_topology *topology, const struct ifaddrs *real)
{
	struct cursor at;

	return find_interface(topology, real->ifa_name, &at) &&
	       (at.place.device->is_infiniband || (is_link(real) && !is_ethernet(real)));
}

/* Whether the list has `ip` on the address's interface or, for a NULL `ip`, its link entry. */
static bool is_listed(const struct interface_list *list, const struct sim_address *address,
		      const union sockaddr_any *ip)
{
	for (size_t i = 0; i < list->count; i++) {
		const struct ifaddrs *each = &list->entries[i].shown;
		const union sockaddr_any listed = sockaddr_load(each->ifa_addr);

		if (lies_on(each->ifa_name, address) &&
		    (ip ? sockaddr_same_host(&listed, ip) : is_link(each)))
			return true;
	}
	return false;
}

/*
 * A program that tells its peers the first address of an interface must not find a loopback one,
 * which would lead another host back to itself.
 */
static bool is_needless_loopback(struct cursor at)
{
	const struct sim_address *all = at.place.port->addresses;

	if (!sockaddr_is_loopback(&at.address->ip))
		return false;
	for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++)
		if (sim_address_is_shown(&all[i]) && lies_on(all[i].interface, at.address) &&
		    all[i].ip.sa.sa_family == at.address->ip.sa.sa_family &&
		    sockaddr_is_specific(&all[i].ip) && !sockaddr_is_link_local(&all[i].ip))
			return true;
	return false;
}

static void fill(struct interface_list *list)
{
	for (const struct ifaddrs *real = list->host_list; real; real = real->ifa_next)
		if (!is_replaced(&list->topology, real))
			append(list, real->ifa_name, real);
	for (struct cursor at = { 0 }; advance(&list->topology, &at);) {
		if (!is_listed(list, at.address, NULL))
			append_link(list, at);
		if (!is_listed(list, at.address, &at.address->ip) && !is_needless_loopback(at))
			append_address(list, at);
	}
}

static struct interface_list *make_list(const struct sim_topology_page *page,
					struct ifaddrs *host_list)
{
	struct interface_list *list = calloc(1, sizeof(*list));
	struct interface_list *grown;
	size_t room = 0;

	if (!list)
		return NULL;
	list->host_list = host_list;
	topology_page_copy(page, &list->topology);
	for (const struct ifaddrs *real = host_list; real; real = real->ifa_next)
		room++;
	for (struct cursor at = { 0 }; advance(&list->topology, &at);)
		room += 2; /* at worst, each address needs a link entry too */
	grown = realloc(list, sizeof(*list) + room * sizeof(struct entry));
	if (!grown) {
		free(list);
		return NULL;
	}
	memset(grown->entries, 0, room * sizeof(struct entry));
	fill(grown);
	return grown;
}

API int getifaddrs(struct ifaddrs **all)
{
	const struct sim_topology_page *page = page_to_show();
	struct ifaddrs *host_list = NULL;
	struct interface_list *list;

	if (!page)
		return NEXT(getifaddrs)(all);
	/* A sandbox may forbid listing the host's interfaces. The ports' are still shown. */
	if (NEXT(getifaddrs)(&host_list) && is_exhaustion(-errno))
		return -1;
	list = make_list(page, host_list);
	if (!list) {
		NEXT(freeifaddrs)(host_list);
		errno = ENOMEM;
		return -1;
	}
	*all = list->count ? &list->entries[0].shown : host_list;
	if (!list->count)
		free(list);
	return 0;
}

API void freeifaddrs(struct ifaddrs *all)
{
	struct interface_list *list;

	if (!all || (uintptr_t)all->ifa_name + offsetof(struct entry, shown) != (uintptr_t)all) {
		NEXT(freeifaddrs)(all);
		return;
	}
	list = container_of(all->ifa_name, struct interface_list, entries);
	NEXT(freeifaddrs)(list->host_list);
	free(list);
}

/* Finds a port's interface by `name` or, if that is NULL, by `index`. */
static bool look_up(const char *name, unsigned int index, struct sim_address *found)
{
	const int error = errno;
	const struct sim_topology_page *page = page_to_show();
	struct sim_topology *topology = page ? malloc(sizeof(*topology)) : NULL;
	struct cursor at = { 0 };
	bool matches = false;

	if (topology)
		topology_page_copy(page, topology);
	while (topology && !matches && advance(topology, &at)) {
		*found = *at.address;
		matches = name ? !strcmp(name, found->interface) : index == found->interface_index;
	}
	free(topology);
	errno = error;
	return matches;
}

API unsigned int if_nametoindex(const char *name)
{
	const unsigned int index = NEXT(if_nametoindex)(name);
	struct sim_address found;

	return !index && look_up(name, 0, &found) ? found.interface_index : index;
}

#ifndef __GLIBC__ /* musl declares a pointer where glibc has an array */
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Warray-parameter"
#endif

API char *if_indextoname(unsigned int index, char name[IF_NAMESIZE])
{
	struct sim_address found;

	if (NEXT(if_indextoname)(index, name))
		return name;
	return look_up(NULL, index, &found) ? memcpy(name, found.interface, IF_NAMESIZE) : NULL;
}

/* libc resolves the scope in "fe80::1%NAME" internally, so pass it the interface's index. */
API int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
		    struct addrinfo **results)
{
	const char *scope = host ? strchr(host, '%') : NULL;
	char numeric[INET6_ADDRSTRLEN + sizeof("%4294967295")];
	struct sim_address found;

	if (scope && scope - host < INET6_ADDRSTRLEN && look_up(scope + 1, 0, &found)) {
		snprintf(numeric, sizeof(numeric), "%.*s%%%u", (int)(scope - host), host,
			 found.interface_index);
		host = numeric;
	}
	return NEXT(getaddrinfo)(host, service, hints, results);
}
