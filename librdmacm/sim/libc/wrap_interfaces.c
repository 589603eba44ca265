// SPDX-License-Identifier: BSD-2-Clause
/*
 * Shows the ports' interfaces, by which RDMA programs match IP addresses to ports. A program that
 * has not loaded libibverbs could do nothing with them, and sees only the machine's.
 */
#include <ifaddrs.h>
#include <link.h>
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
#include "sim/libc/wrappers.h"

DECLARE_NEXT(getifaddrs)
DECLARE_NEXT(freeifaddrs)
DECLARE_NEXT(if_nametoindex)
DECLARE_NEXT(if_indextoname)
DECLARE_NEXT(getaddrinfo)

/* An IPoIB hardware address is a QP number and a GID. */
enum {
	IPOIB_ADDR_SIZE = 20,
	IPOIB_GID_OFFSET = 4,
	IPOIB_PKEY_OFFSET = 8,
};

union any_address {
	union sockaddr_any ip;
	struct sockaddr_ll link;
	uint8_t bytes[offsetof(struct sockaddr_ll, sll_addr) + IPOIB_ADDR_SIZE];
};

struct entry {
	/* Comes first: no list of libc's has a name in front of its head, which tells ours apart.
	 */
	char name[IF_NAMESIZE];
	struct ifaddrs shown;
	union any_address addr, netmask, broadcast;
};

/* Entries that are copied from the machine's list still point into it. */
struct interface_list {
	struct ifaddrs *machine;
	struct sim_topology topology;
	size_t count;
	struct entry entries[];
};

/* Walks the addresses of all ports. Start with an empty one. */
struct cursor {
	struct sim_port_ref place;
	const struct sim_address *address;
};

static bool advance(const struct sim_topology *topology, struct cursor *at)
{
	do {
		if (at->address && ++at->address < at->place.port->addresses + SIM_MAX_ADDRESSES)
			continue;
		if (!topology_next(topology, &at->place))
			return false;
		at->address = at->place.port->addresses;
	} while (!at->address->ip.sa.sa_family || at->address->is_remote);
	return true;
}

/* An alias is named like "eth0:1". */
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

static int is_libibverbs(struct dl_phdr_info *object, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	return object->dlpi_name && strstr(object->dlpi_name, "libibverbs");
}

static const struct sim_topology_page *page_to_show(void)
{
	return session_fabric() && dl_iterate_phdr(is_libibverbs, NULL) ? session_topology_page()
									: NULL;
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
	static const uint8_t ipoib_broadcast[IPOIB_ADDR_SIZE] = {
		0, 0xff, 0xff, 0xff, 0xff, 0x12, 0x40, 0x1b, [16] = 0xff, 0xff, 0xff, 0xff
	};
	const bool is_ipoib = at.place.device->is_infiniband;
	const union ibv_gid *gid = &at.place.port->gid;
	const __be16 pkey = htobe16(at.address->pkey);
	struct entry *entry = append_own(list, at);
	uint8_t *own = entry->addr.bytes + offsetof(struct sockaddr_ll, sll_addr);
	uint8_t *all = entry->broadcast.bytes + offsetof(struct sockaddr_ll, sll_addr);

	entry->addr.link = (struct sockaddr_ll){
		.sll_family = AF_PACKET,
		.sll_ifindex = (int)at.address->interface_index,
		.sll_hatype = is_ipoib ? ARPHRD_INFINIBAND : ARPHRD_ETHER,
		.sll_halen = is_ipoib ? IPOIB_ADDR_SIZE : ETH_ALEN,
	};
	entry->broadcast = entry->addr;
	entry->shown.ifa_broadaddr = &entry->broadcast.ip.sa;
	if (is_ipoib) {
		memcpy(own + IPOIB_GID_OFFSET, gid->raw, sizeof(gid->raw));
		memcpy(all, ipoib_broadcast, sizeof(ipoib_broadcast));
		memcpy(all + IPOIB_PKEY_OFFSET, &pkey, sizeof(pkey));
	} else {
		memcpy(own, gid->raw + sizeof(gid->raw) - ETH_ALEN, ETH_ALEN);
		own[0] = 2; /* locally administered */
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

/* An interface of the machine's that a port uses must look like one of that port's kind. */
static bool is_replaced(const struct sim_topology *topology, const struct ifaddrs *real)
{
	struct cursor at;

	return find_interface(topology, real->ifa_name, &at) &&
	       (at.place.device->is_infiniband || (is_link(real) && !is_ethernet(real)));
}

/* With NULL for `ip`, whether the link is. */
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

static void fill(struct interface_list *list)
{
	for (const struct ifaddrs *real = list->machine; real; real = real->ifa_next)
		if (!is_replaced(&list->topology, real))
			append(list, real->ifa_name, real);
	for (struct cursor at = { 0 }; advance(&list->topology, &at);) {
		if (!is_listed(list, at.address, NULL))
			append_link(list, at);
		if (!is_listed(list, at.address, &at.address->ip))
			append_address(list, at);
	}
}

static struct interface_list *make_list(const struct sim_topology_page *page,
					struct ifaddrs *machine)
{
	struct interface_list *list = calloc(1, sizeof(*list));
	struct interface_list *grown;
	size_t room = 0;

	if (!list)
		return NULL;
	list->machine = machine;
	topology_page_copy(page, &list->topology);
	for (const struct ifaddrs *real = machine; real; real = real->ifa_next)
		room++;
	for (struct cursor at = { 0 }; advance(&list->topology, &at);)
		room += 2; /* at worst each has a link of its own */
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
	struct ifaddrs *machine = NULL;
	struct interface_list *list;

	if (!page)
		return NEXT(getifaddrs)(all);
	/* A sandbox may forbid asking the machine. The ports are there all the same. */
	if (NEXT(getifaddrs)(&machine) && is_exhaustion(-errno))
		return -1;
	list = make_list(page, machine);
	if (!list) {
		NEXT(freeifaddrs)(machine);
		errno = ENOMEM;
		return -1;
	}
	*all = list->count ? &list->entries[0].shown : machine;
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
	NEXT(freeifaddrs)(list->machine);
	free(list);
}

/* Finds an interface that the machine lacks by its name or, if that is NULL, by its index. */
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

API char *if_indextoname(unsigned int index, char name[IF_NAMESIZE])
{
	struct sim_address found;

	if (NEXT(if_indextoname)(index, name))
		return name;
	return look_up(NULL, index, &found) ? memcpy(name, found.interface, IF_NAMESIZE) : NULL;
}

/* libc looks the scope of "fe80::1%NAME" up by itself, so it is given the number instead. */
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
