// SPDX-License-Identifier: BSD-2-Clause
#include "address.h"

#include <arpa/inet.h>
#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

static struct host_text host_text(int family, const void *bytes, uint64_t scope)
{
	struct host_text host = { "" };
	size_t length;

	inet_ntop(family, bytes, host.text, sizeof(host.text));
	length = strlen(host.text);
	if (scope)
		snprintf(host.text + length, sizeof(host.text) - length, "%%%" PRIu64, scope);
	return host;
}

struct host_text address_host(const struct sockaddr *address)
{
	const struct sockaddr_in6 *ipv6 = (const void *)address;
	const struct sockaddr_in *ipv4 = (const void *)address;
	const struct sockaddr_ib *ib = (const void *)address;

	switch (address->sa_family) {
	case AF_INET:
		return host_text(AF_INET, &ipv4->sin_addr, 0);
	case AF_INET6:
		return host_text(AF_INET6, &ipv6->sin6_addr, ipv6->sin6_scope_id);
	case AF_IB:
		return host_text(AF_INET6, &ib->sib_addr, ib->sib_scope_id);
	default:
		return (struct host_text){ "unknown" };
	}
}

struct host_text address_gid(const union ibv_gid *gid)
{
	return host_text(AF_INET6, gid->raw, 0);
}

uint16_t address_port(const struct sockaddr *address)
{
	switch (address->sa_family) {
	case AF_INET:
		return ntohs(((const struct sockaddr_in *)address)->sin_port);
	case AF_INET6:
		return ntohs(((const struct sockaddr_in6 *)address)->sin6_port);
	case AF_IB:
		return (uint16_t)be64toh(((const struct sockaddr_ib *)address)->sib_sid);
	default:
		return 0;
	}
}

union address gid_address(const struct in6_addr *gid)
{
	union address address = { .ib.sib_family = AF_IB };

	address.ib.sib_pkey = htobe16(UINT16_MAX);
	address.ib.sib_sid = htobe64(RDMA_IB_IP_PS_TCP);
	address.ib.sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK);
	memcpy(&address.ib.sib_addr, gid, sizeof(*gid));
	return address;
}

union address loopback_address(uint32_t index, int family)
{
	union address address = { .ipv6 = { .sin6_family = (sa_family_t)family } };

	if (family == AF_INET) {
		address.ipv4.sin_addr.s_addr = htobe32(INADDR_LOOPBACK + index);
	} else if (family == AF_INET6) {
		address.ipv6.sin6_addr = in6addr_loopback;
		address.ipv6.sin6_scope_id = index;
	} else {
		address = gid_address(&in6addr_loopback);
		address.ib.sib_scope_id = index;
	}
	return address;
}

void set_address_port(union address *address, enum rdma_port_space space, uint16_t port)
{
	if (address->any.sa_family == AF_IB) {
		address->ib.sib_sid = htobe64((uint64_t)space << 16 | port);
		address->ib.sib_sid_mask = htobe64(port ? UINT64_MAX : RDMA_IB_IP_PS_MASK);
	} else if (address->any.sa_family == AF_INET6) {
		address->ipv6.sin6_port = htobe16(port);
	} else {
		address->ipv4.sin_port = htobe16(port);
	}
}

socklen_t address_size(const union address *address)
{
	if (address->any.sa_family == AF_IB)
		return sizeof(address->ib);
	return address->any.sa_family == AF_INET6 ? sizeof(address->ipv6) : sizeof(address->ipv4);
}
