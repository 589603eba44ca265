// SPDX-License-Identifier: BSD-2-Clause
#include "sockaddr.h"

#include <arpa/inet.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>

socklen_t sockaddr_size(const struct sockaddr *addr)
{
	switch (addr ? addr->sa_family : AF_UNSPEC) {
	case AF_INET:
		return sizeof(struct sockaddr_in);
	case AF_INET6:
		return sizeof(struct sockaddr_in6);
	case AF_IB:
		return sizeof(struct sockaddr_ib);
	default:
		return 0;
	}
}

union sockaddr_any sockaddr_load(const struct sockaddr *addr)
{
	union sockaddr_any copy;

	memset(&copy, 0, sizeof(copy));
	if (addr)
		memcpy(&copy, addr, sockaddr_size(addr));
	return copy;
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
