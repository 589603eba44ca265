// SPDX-License-Identifier: BSD-2-Clause
#include "common/sockaddr.h"

#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>

union sockaddr_any sockaddr_from_host(int family, const void *host)
{
	union sockaddr_any addr = sockaddr_load(NULL);

	addr.sa.sa_family = (sa_family_t)family;
	if (family == AF_INET)
		memcpy(&addr.in.sin_addr, host, sizeof(addr.in.sin_addr));
	else if (family == AF_INET6)
		memcpy(&addr.in6.sin6_addr, host, sizeof(addr.in6.sin6_addr));
	else if (family == AF_IB)
		memcpy(&addr.ib.sib_addr, host, sizeof(addr.ib.sib_addr));
	return addr;
}

void sockaddr_set_host(union sockaddr_any *addr, const union sockaddr_any *from)
{
	if (from->sa.sa_family == AF_INET) {
		addr->in.sin_addr = from->in.sin_addr;
	} else if (from->sa.sa_family == AF_INET6) {
		addr->in6.sin6_addr = from->in6.sin6_addr;
		addr->in6.sin6_scope_id = from->in6.sin6_scope_id;
	} else if (from->sa.sa_family == AF_IB) {
		addr->ib.sib_addr = from->ib.sib_addr;
		addr->ib.sib_scope_id = from->ib.sib_scope_id;
	}
}

bool sockaddr_same_host(const union sockaddr_any *a, const union sockaddr_any *b)
{
	const union ibv_gid first = sockaddr_gid(a);
	const union ibv_gid second = sockaddr_gid(b);

	return sockaddr_size(&a->sa) && a->sa.sa_family == b->sa.sa_family &&
	       !memcmp(first.raw, second.raw, sizeof(first.raw));
}

/* The kernel takes all of 0.0.0.0/8 for the wildcard. */
bool sockaddr_is_wildcard(const union sockaddr_any *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return !(be32toh(addr->in.sin_addr.s_addr) >> IN_CLASSA_NSHIFT);
	if (addr->sa.sa_family == AF_INET6)
		return !memcmp(&addr->in6.sin6_addr, &in6addr_any, sizeof(in6addr_any));
	return addr->sa.sa_family == AF_IB && ib_addr_any(&addr->ib.sib_addr);
}

bool sockaddr_is_loopback(const union sockaddr_any *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return be32toh(addr->in.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
	if (addr->sa.sa_family == AF_INET6)
		return !memcmp(&addr->in6.sin6_addr, &in6addr_loopback, sizeof(in6addr_loopback));
	return addr->sa.sa_family == AF_IB && ib_addr_loopback(&addr->ib.sib_addr);
}

bool sockaddr_is_link_local(const union sockaddr_any *addr)
{
	const uint8_t *bytes = addr->in6.sin6_addr.s6_addr;

	return addr->sa.sa_family == AF_INET6 && bytes[0] == 0xfe && (bytes[1] & 0xc0) == 0x80;
}

bool sockaddr_is_specific(const union sockaddr_any *addr)
{
	return sockaddr_size(&addr->sa) && !sockaddr_is_wildcard(addr) &&
	       !sockaddr_is_loopback(addr);
}

__be16 sockaddr_port(const struct sockaddr *addr)
{
	const union sockaddr_any any = sockaddr_load(addr);

	switch (any.sa.sa_family) {
	case AF_INET:
		return any.in.sin_port;
	case AF_INET6:
		return any.in6.sin6_port;
	case AF_IB:
		return htobe16((uint16_t)be64toh(any.ib.sib_sid));
	default:
		return 0;
	}
}

void sockaddr_set_port(union sockaddr_any *addr, __be16 port)
{
	if (addr->sa.sa_family == AF_INET)
		addr->in.sin_port = port;
	else if (addr->sa.sa_family == AF_INET6)
		addr->in6.sin6_port = port;
	else if (addr->sa.sa_family == AF_IB)
		addr->ib.sib_sid =
			(addr->ib.sib_sid & htobe64(RDMA_IB_IP_PS_MASK)) | htobe64(be16toh(port));
}

void sockaddr_ib_set_service(struct sockaddr_ib *addr, uint16_t port_space, __be16 port)
{
	addr->sib_sid = htobe64((uint64_t)port_space << 16 | be16toh(port));
	addr->sib_sid_mask = htobe64(RDMA_IB_IP_PS_MASK | (port ? RDMA_IB_IP_PORT_MASK : 0));
}

struct sockaddr_text sockaddr_format(const struct sockaddr *addr)
{
	const union sockaddr_any any = sockaddr_load(addr);
	const unsigned int port = be16toh(sockaddr_port(addr));
	struct sockaddr_text result = { "none" };
	char host[INET6_ADDRSTRLEN];

	switch (any.sa.sa_family) {
	case AF_INET:
		inet_ntop(AF_INET, &any.in.sin_addr, host, sizeof(host));
		snprintf(result.text, sizeof(result.text), "%s:%u", host, port);
		break;
	case AF_INET6:
		inet_ntop(AF_INET6, &any.in6.sin6_addr, host, sizeof(host));
		snprintf(result.text, sizeof(result.text), "[%s]:%u", host, port);
		break;
	case AF_IB:
		inet_ntop(AF_INET6, &any.ib.sib_addr, host, sizeof(host));
		snprintf(result.text, sizeof(result.text), "gid [%s]:%u", host, port);
		break;
	default:
		break;
	}
	return result;
}

struct ends_text sockaddr_format_ends(const struct rdma_addr *addr)
{
	struct ends_text result = { "" };

	if (addr)
		snprintf(result.text, sizeof(result.text), " (local %s, peer %s)",
			 sockaddr_format(&addr->src_addr).text,
			 sockaddr_format(&addr->dst_addr).text);
	return result;
}
