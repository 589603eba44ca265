// SPDX-License-Identifier: BSD-2-Clause
/* Control commands for the ports' IP addresses and network interfaces. */
#include "sim/daemon/control.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "sim/common/topology.h"
#include "sim/daemon/daemon.h"

enum {
	/* "address host" leaves this many slots free for loopback and later additions. */
	SPARE_ADDRESSES = 8,
};

static bool is_used(const struct sim_address *address)
{
	return address->ip.sa.sa_family;
}

static size_t room_left(const struct sim_port *port)
{
	size_t room = 0;

	for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++)
		room += !is_used(&port->addresses[i]);
	return room;
}

/* The name is like "simib0", or "simib0p2.8001" for a second port and partition. */
static void name_interface(struct port_slot slot, struct sim_address *address)
{
	const uint8_t within = sim_port_number(slot_port_ref(slot));
	char partition[sizeof(".ffff")] = "";
	char port[sizeof("p255")] = "";
	char name[2 * SIM_NAME_SIZE];

	if (within > 1)
		snprintf(port, sizeof(port), "p%u", within);
	if (address->pkey != SIM_DEFAULT_PKEY)
		snprintf(partition, sizeof(partition), ".%04x", address->pkey);
	if (snprintf(name, sizeof(name), "%s%s%s", slot.device->name, port, partition) >=
	    IF_NAMESIZE)
		snprintf(name, sizeof(name), "simport%u%s", slot.on_host, partition);
	snprintf(address->interface, sizeof(address->interface), "%.*s", IF_NAMESIZE - 1, name);
}

/* An address that the host has keeps its real interface, unless the command names another. */
static void choose_interface(struct port_slot slot, struct sim_address *address)
{
	const struct sim_address *real;

	address->is_on_host = false;
	for (size_t i = 0; !address->is_on_host && (real = host_address(i)); i++) {
		if (!sockaddr_same_host(&real->ip, &address->ip) || !real->interface[0])
			continue;
		if (!address->interface[0])
			memcpy(address->interface, real->interface, sizeof(address->interface));
		address->is_on_host = !strcmp(address->interface, real->interface);
	}
	if (!address->interface[0])
		name_interface(slot, address);
}

/* Sets the interface index. An interface belongs to one port and one partition. */
static int number_interface(struct script *script, struct port_slot slot,
			    struct sim_address *address)
{
	uint32_t unused = SIM_FIRST_INTERFACE_INDEX;

	address->interface_index = host_interface_index(address->interface);
	for (struct port_slot each = { 0 }; slot_next(script->topology, &each);)
		for (size_t i = 0; i < SIM_MAX_ADDRESSES && each.device->host == slot.device->host;
		     i++) {
			const struct sim_address *other = &each.port->addresses[i];

			unused = MAX(unused, other->interface_index + 1);
			if (strcmp(other->interface, address->interface) != 0)
				continue;
			if (each.port != slot.port || other->pkey != address->pkey)
				return script_fail(script,
						   "interface %s is on port %u, with pkey %#06x",
						   other->interface, each.number, other->pkey);
			address->interface_index = other->interface_index;
		}
	if (!address->interface_index)
		address->interface_index = unused;
	if (address->ip.sa.sa_family == AF_INET6 && sockaddr_is_link_local(&address->ip))
		address->ip.in6.sin6_scope_id = address->interface_index;
	return 0;
}

/* The number of the port that has `ip`, or 0. Each host has its own loopback addresses. */
static uint32_t find_owner(struct sim_topology *topology, unsigned int host,
			   const union sockaddr_any *ip)
{
	for (struct port_slot each = { 0 }; slot_next(topology, &each);)
		for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++) {
			const union sockaddr_any *own = &each.port->addresses[i].ip;

			if (own->sa.sa_family && sockaddr_same_host(own, ip) &&
			    (each.device->host == host || !sockaddr_is_loopback(ip)) &&
			    (ip->sa.sa_family == AF_INET ||
			     own->in6.sin6_scope_id == ip->in6.sin6_scope_id))
				return each.number;
		}
	return 0;
}

const char *addresses_text(const union sockaddr_any *ip, char text[INET6_ADDRSTRLEN])
{
	if (ip->sa.sa_family == AF_INET)
		return inet_ntop(AF_INET, &ip->in.sin_addr, text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, &ip->in6.sin6_addr, text, INET6_ADDRSTRLEN);
}

/* Stores the address in `entry`, an empty slot of the port, or if that is NULL in the first one. */
static int add(struct script *script, struct port_slot slot, struct sim_address address,
	       struct sim_address *entry)
{
	char text[INET6_ADDRSTRLEN];
	uint32_t owner;
	int ret;

	choose_interface(slot, &address);
	ret = number_interface(script, slot, &address);
	if (ret)
		return ret;
	owner = find_owner(script->topology, slot.device->host, &address.ip);
	if (owner)
		return script_fail(script, "port %u has %s already", owner,
				   addresses_text(&address.ip, text));
	if (!room_left(slot.port))
		return script_fail(script, "a port has at most %d addresses", SIM_MAX_ADDRESSES);
	if (!entry)
		for (entry = slot.port->addresses; is_used(entry);)
			entry++;
	script_begin_change(script);
	*entry = address;
	script_end_change(script,
			  &(struct change){ CHANGE_ADDRESS_ADDED, slot_port_ref(slot), entry });
	return 0;
}

int addresses_add_loopback(struct script *script, struct port_slot slot)
{
	const __be32 ipv4 = htobe32(INADDR_LOOPBACK + slot.on_host);
	struct sim_address address = { .ip = sockaddr_from_host(AF_INET, &ipv4),
				       .pkey = SIM_DEFAULT_PKEY,
				       .prefix_length = 32 };
	const int ret = add(script, slot, address, NULL);

	address.ip = sockaddr_from_host(AF_INET6, &in6addr_loopback);
	address.ip.in6.sin6_scope_id = slot.on_host;
	address.prefix_length = 128;
	return ret ? ret : add(script, slot, address, NULL);
}

int addresses_add_for_host(struct script *script, struct port_slot slot)
{
	struct sim_address address = { .ip = topology_host_ip(slot.device->host, slot.on_host,
							      AF_INET),
				       .pkey = SIM_DEFAULT_PKEY,
				       .prefix_length = SIM_IPV4_PREFIX };
	int ret = add(script, slot, address, NULL);

	if (ret)
		return ret;
	address.ip = topology_host_ip(slot.device->host, slot.on_host, AF_INET6);
	address.prefix_length = SIM_IPV6_PREFIX;
	ret = add(script, slot, address, NULL);
	return ret ? ret : addresses_add_loopback(script, slot);
}

/* Skips duplicates, since the host may have one address on several interfaces. */
static int add_host_addresses(struct script *script, struct port_slot slot)
{
	const struct sim_address *real;
	int ret = 0;

	for (size_t i = 0; !ret && (real = host_address(i)); i++)
		if (room_left(slot.port) > SPARE_ADDRESSES &&
		    !find_owner(script->topology, slot.device->host, &real->ip))
			ret = add(script, slot, *real, NULL);
	return ret;
}

static bool parse_ip(const char *text, union sockaddr_any *ip)
{
	struct in6_addr host;
	const int family = strchr(text, ':') ? AF_INET6 : AF_INET;

	if (inet_pton(family, text, &host) != 1)
		return false;
	*ip = sockaddr_from_host(family, &host);
	return true;
}

static bool is_ownable(const union sockaddr_any *ip)
{
	const struct in6_addr *ipv6 = &ip->in6.sin6_addr;
	const uint32_t ipv4 = be32toh(ip->in.sin_addr.s_addr);

	if (ip->sa.sa_family == AF_INET)
		return ipv4 && !IN_MULTICAST(ipv4) && ipv4 != INADDR_BROADCAST;
	return sockaddr_is_specific(ip) && !IN6_IS_ADDR_MULTICAST(ipv6) &&
	       !IN6_IS_ADDR_V4MAPPED(ipv6);
}

static int take_ip_and_prefix(struct script *script, struct sim_address *address)
{
	const int ret = script_take(script, "an IP address");
	char *length = script->word;
	uint32_t bits;
	bool is_ipv4;

	if (ret)
		return ret;
	strsep(&length, "/");
	if (!parse_ip(script->word, &address->ip))
		return script_fail(script, "expected an IP address, not '%s'", script->word);
	if (!is_ownable(&address->ip))
		return script_fail(script, "%s cannot be given to a port", script->word);
	is_ipv4 = address->ip.sa.sa_family == AF_INET;
	bits = is_ipv4 ? SIM_IPV4_PREFIX : SIM_IPV6_PREFIX;
	if (length && !word_to_number(length, 0, is_ipv4 ? 32 : 128, &bits))
		return script_fail(script, "'%s' is no prefix length for %s", length, script->word);
	address->prefix_length = (uint8_t)bits;
	return 0;
}

static int take_interface(struct script *script, struct sim_address *address)
{
	const int ret = script_take(script, "an interface's name");

	if (ret)
		return ret;
	if (!sim_name_is_valid(script->word, IF_NAMESIZE - 1) || !strcmp(script->word, "lo"))
		return script_fail(script, "an interface is named by up to %d %s, and not 'lo'",
				   IF_NAMESIZE - 1, SIM_NAME_RULE);
	memcpy(address->interface, script->word, sizeof(address->interface));
	return 0;
}

static int take_pkey(struct script *script, struct port_slot slot, struct sim_address *address)
{
	uint32_t pkey = 0;
	const int ret = script_take_number(script, "a pkey", 0, UINT16_MAX, &pkey);

	if (ret)
		return ret;
	if (pkey != SIM_DEFAULT_PKEY && (pkey != SIM_SECOND_PKEY || !slot.device->is_infiniband))
		return script_fail(script, "ports have the pkey %#x, and on InfiniBand also %#x",
				   SIM_DEFAULT_PKEY, SIM_SECOND_PKEY);
	address->pkey = (uint16_t)pkey;
	return 0;
}

/* Parses an address. Its interface and pkey keep their values unless the command gives them. */
static int take_address(struct script *script, struct port_slot slot, struct sim_address *address)
{
	int ret = take_ip_and_prefix(script, address);

	while (!ret) {
		if (script_accept(script, "interface"))
			ret = take_interface(script, address);
		else if (script_accept(script, "pkey"))
			ret = take_pkey(script, slot, address);
		else if (script_accept(script, "remote"))
			address->is_remote = true;
		else
			break;
	}
	return ret;
}

int addresses_take(struct script *script, struct port_slot slot)
{
	struct sim_address address = { .pkey = SIM_DEFAULT_PKEY };
	int ret;

	if (script_accept(script, "host"))
		return add_host_addresses(script, slot);
	if (script_accept(script, "loopback"))
		return addresses_add_loopback(script, slot);
	ret = take_address(script, slot, &address);
	return ret ? ret : add(script, slot, address, NULL);
}

/* Parses an IP address and returns the port's entry for it, or NULL after an error. */
static struct sim_address *take_entry(struct script *script, struct port_slot slot)
{
	union sockaddr_any ip = { 0 };

	if (script_take(script, "an IP address"))
		return NULL;
	parse_ip(script->word, &ip);
	for (size_t i = 0; i < SIM_MAX_ADDRESSES; i++)
		if (sockaddr_same_host(&slot.port->addresses[i].ip, &ip))
			return &slot.port->addresses[i];
	script_fail(script, "port %u has no address '%s'", slot.number, script->word);
	return NULL;
}

static int remove_or_change(struct script *script, struct port_slot slot, bool is_change)
{
	struct sim_address *entry = take_entry(script, slot);
	struct sim_address address;
	int ret;

	if (!entry)
		return -EINVAL;
	address = *entry;
	script_begin_change(script);
	memset(entry, 0, sizeof(*entry));
	script_end_change(
		script, &(struct change){ CHANGE_ADDRESS_REMOVED, slot_port_ref(slot), &address });
	if (!is_change)
		return 0;
	ret = take_address(script, slot, &address);
	return ret ? ret : add(script, slot, address, entry);
}

int addresses_command(struct script *script)
{
	const bool is_addition = script_accept(script, "add");
	const bool is_change = !is_addition && script_accept(script, "change");
	struct port_slot slot;
	int ret;

	if (!is_addition && !is_change && !script_accept(script, "remove"))
		return script_expected(script, "add, remove or change");
	ret = ports_take(script, &slot);
	if (ret)
		return ret;
	if (script->is_dry_run)
		host_read();
	return is_addition ? addresses_take(script, slot)
			   : remove_or_change(script, slot, is_change);
}
