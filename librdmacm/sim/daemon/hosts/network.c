// SPDX-License-Identifier: BSD-2-Clause
/*
 * The hosts' IP network. Neighbour entries are permanent, because the kernel allows only 1,024
 * others in all namespaces together. To cut a path, the entry gets the sender's own link address.
 * The bridge then drops the packets without a word, as a broken network does.
 */
#include "sim/daemon/hosts/internal.h"

#include <stdio.h>

#include "common/clock.h"
#include "common/fd.h"
#include "common/macros.h"
#include "common/trace.h"
#include "sim/daemon/links.h"

#define CARRIER_TIMEOUT_NS (20 * NS_PER_S)

enum {
	LOOPBACK_INDEX = 1,
	/* Interface indexes in the daemon's namespace, to which a port's number is added. */
	BRIDGE_INDEX = 100,
	WIRE_INDEX = 1000,
};

enum path_state {
	PATH_UNSET,
	PATH_OPEN,
	PATH_CUT,
};

/* What a port had when it was declared. Control commands change only the simulated addresses. */
struct interface {
	struct port_slot slot;
	char name[IF_NAMESIZE];
	uint32_t index;
	uint8_t paths[SIM_MAX_HOSTS]; /* each an enum path_state */
};

static struct {
	bool is_attached;
	int route_socket;
	struct interface interfaces[SIM_MAX_DEVICES * SIM_MAX_PORTS];
} hosts[SIM_MAX_HOSTS];

static unsigned int port_count; /* of each host */
static int switch_socket;
static bool has_ipv6;

static struct ether_addr link_address(const struct interface *interface)
{
	const union ibv_gid *gid = &interface->slot.port->gid;
	struct ether_addr address;

	memcpy(&address, gid->raw + sizeof(gid->raw) - ETH_ALEN, ETH_ALEN);
	address.ether_addr_octet[0] = 2; /* locally administered */
	return address;
}

static union sockaddr_any ip_of(const struct interface *interface, int family)
{
	return topology_host_ip(interface->slot.device->host, interface->slot.on_host, family);
}

static bool works(const struct interface *interface)
{
	return interface->slot.device->present && interface->slot.port->active;
}

static int update_path(struct interface *from, const struct interface *to)
{
	const bool is_open = works(from) && works(to) &&
			     !links_obstacle(slot_port_ref(from->slot), slot_port_ref(to->slot));
	const struct ether_addr address = link_address(is_open ? to : from);
	const union sockaddr_any ipv4 = ip_of(to, AF_INET);
	const union sockaddr_any ipv6 = ip_of(to, AF_INET6);
	const int fd = hosts[from->slot.device->host].route_socket;
	const uint8_t wanted = is_open ? PATH_OPEN : PATH_CUT;
	uint8_t *state = &from->paths[to->slot.device->host];
	int ret;

	if (from == to || *state == wanted)
		return 0;
	ret = rtnl_set_neighbour(fd, from->index, &ipv4, &address);
	if (!ret && has_ipv6)
		ret = rtnl_set_neighbour(fd, from->index, &ipv6, &address);
	if (!ret)
		*state = wanted;
	return ret;
}

static int update_paths_from(unsigned int host)
{
	int ret = 0;

	for (unsigned int port = 0; port < port_count && hosts[host].is_attached; port++)
		for (unsigned int to = 0; !ret && to < topology_page->topology.host_count; to++)
			ret = update_path(&hosts[host].interfaces[port],
					  &hosts[to].interfaces[port]);
	return ret;
}

int hosts_update_network(void)
{
	int ret = 0;

	for (unsigned int host = 0; !ret && host < topology_page->topology.host_count; host++)
		ret = update_paths_from(host);
	return ret;
}

static int add_bridge(unsigned int number)
{
	char name[IF_NAMESIZE];
	int ret;

	snprintf(name, sizeof(name), "switch%hhu", (unsigned char)number);
	ret = rtnl_add_bridge(switch_socket, (struct rtnl_link){ name, BRIDGE_INDEX + number });
	if (ret)
		return ret;
	has_ipv6 = !rtnl_forgo_link_local(switch_socket, BRIDGE_INDEX + number);
	return rtnl_set_up(switch_socket, BRIDGE_INDEX + number);
}

int ip_network_init(void)
{
	int ret = 0;

	for (struct port_slot slot = { 0 }; slot_next(&topology_page->topology, &slot);) {
		const struct sim_address *first = slot.port->addresses;
		struct interface *interface =
			&hosts[slot.device->host].interfaces[slot.on_host - 1];

		*interface = (struct interface){ .slot = slot, .index = first->interface_index };
		memcpy(interface->name, first->interface, sizeof(interface->name));
		port_count = slot.on_host;
	}
	switch_socket = rtnl_open();
	if (switch_socket < 0)
		return switch_socket;
	for (unsigned int number = 1; !ret && number <= port_count; number++)
		ret = add_bridge(number);
	return ret;
}

static int add_addresses(int fd, const struct interface *interface)
{
	const union sockaddr_any ipv4 = ip_of(interface, AF_INET);
	const union sockaddr_any ipv6 = ip_of(interface, AF_INET6);
	int ret = rtnl_add_address(fd, interface->index, &ipv4, SIM_IPV4_PREFIX);

	/* The machine may have IPv6 switched off for new namespaces. */
	if (!ret && has_ipv6)
		has_ipv6 = !rtnl_add_address(fd, interface->index, &ipv6, SIM_IPV6_PREFIX);
	return ret;
}

static int plug_in(struct interface *interface, int namespace, int fd)
{
	const struct ether_addr address = link_address(interface);
	char name[IF_NAMESIZE];
	const struct rtnl_link wire = { name, WIRE_INDEX + interface->slot.number };
	int ret;

	memset(interface->paths, PATH_UNSET, sizeof(interface->paths));
	snprintf(name, sizeof(name), "wire%u", interface->slot.number);
	ret = rtnl_add_veth(switch_socket, wire, BRIDGE_INDEX + interface->slot.on_host,
			    (struct rtnl_link){ interface->name, interface->index }, &address,
			    namespace);
	if (ret)
		return ret;
	/* Link-local addresses would only flood the bridge with their announcements. */
	rtnl_forgo_link_local(switch_socket, wire.index);
	rtnl_forgo_link_local(fd, interface->index);
	ret = rtnl_set_up(switch_socket, wire.index);
	if (!ret)
		ret = rtnl_set_up(fd, interface->index);
	return ret ? ret : add_addresses(fd, interface);
}

int ip_network_attach(unsigned int host, int namespace, int route_socket)
{
	int ret = rtnl_set_up(route_socket, LOOPBACK_INDEX);

	hosts[host].route_socket = route_socket;
	hosts[host].is_attached = true;
	for (unsigned int port = 0; !ret && port < port_count; port++)
		ret = plug_in(&hosts[host].interfaces[port], namespace, route_socket);
	return ret;
}

void ip_network_detach(unsigned int host)
{
	if (!hosts[host].is_attached)
		return;
	for (unsigned int port = 0; port < port_count; port++)
		rtnl_delete_link(switch_socket,
				 WIRE_INDEX + hosts[host].interfaces[port].slot.number);
	fd_close(hosts[host].route_socket);
	hosts[host].is_attached = false;
}

static int await_link(int fd, uint32_t index, int64_t deadline)
{
	int ret;

	while (!(ret = rtnl_is_running(fd, index)) && clock_now_ns() < deadline)
		nanosleep(&(struct timespec){ .tv_nsec = NS_PER_MS }, NULL);
	if (!ret)
		return -ETIMEDOUT;
	return ret < 0 ? ret : 0;
}

/* The kernel notices a carrier in the background, and drops packets until then. */
int ip_network_await(void)
{
	const int64_t deadline = clock_ns_after(CARRIER_TIMEOUT_NS);
	int ret = 0;

	for (unsigned int host = 0; host < topology_page->topology.host_count; host++)
		for (unsigned int port = 0; !ret && port < port_count && hosts[host].is_attached;
		     port++) {
			const struct interface *interface = &hosts[host].interfaces[port];

			ret = await_link(switch_socket, WIRE_INDEX + interface->slot.number,
					 deadline);
			if (!ret)
				ret = await_link(hosts[host].route_socket, interface->index,
						 deadline);
		}
	return ret;
}
