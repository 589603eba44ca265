// SPDX-License-Identifier: BSD-2-Clause
#include "rsocket/proto/address.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

enum {
	MAPPED_PREFIX = sizeof(struct in6_addr) - sizeof(struct in_addr)
};

union sockaddr_any address_unmap(const union sockaddr_any *addr)
{
	union sockaddr_any plain;

	if (addr->sa.sa_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&addr->in6.sin6_addr))
		return *addr;
	plain = sockaddr_from_host(AF_INET, addr->in6.sin6_addr.s6_addr + MAPPED_PREFIX);
	plain.in.sin_port = addr->in6.sin6_port;
	return plain;
}

union sockaddr_any address_map(int family, const union sockaddr_any *addr)
{
	union sockaddr_any mapped;
	union ibv_gid host;

	if (family != AF_INET6 || addr->sa.sa_family != AF_INET)
		return *addr;
	host = sockaddr_gid(addr);
	mapped = sockaddr_from_host(AF_INET6, &host);
	mapped.in6.sin6_port = addr->in.sin_port;
	return mapped;
}

union sockaddr_any address_wildcard(int family, __be16 port)
{
	union sockaddr_any addr = sockaddr_from_host(family, &in6addr_any);

	sockaddr_set_port(&addr, port);
	return addr;
}

void address_wildcard_to_loopback(union sockaddr_any *addr)
{
	if (!sockaddr_is_wildcard(addr))
		return;
	if (addr->sa.sa_family == AF_INET)
		addr->in.sin_addr.s_addr = htobe32(INADDR_LOOPBACK);
	else if (addr->sa.sa_family == AF_INET6)
		addr->in6.sin6_addr = in6addr_loopback;
}

bool address_equals(const union sockaddr_any *a, const union sockaddr_any *b)
{
	return sockaddr_same_host(a, b) && sockaddr_port(&a->sa) == sockaddr_port(&b->sa);
}

int address_import(int family, const struct sockaddr *given, socklen_t size,
		   union sockaddr_any *addr)
{
	union sockaddr_any copy = { .sa.sa_family = (sa_family_t)family };
	/* The kernel still takes the old form of an IPv6 address, which has no scope. */
	const socklen_t needed = family == AF_INET6 ? offsetof(struct sockaddr_in6, sin6_scope_id)
						    : sockaddr_size(&copy.sa);

	if (size < needed || size > sizeof(struct sockaddr_storage))
		return -EINVAL;
	if (!given)
		return -EFAULT;
	memset(&copy, 0, sizeof(copy));
	memcpy(&copy, given, MIN(size, sizeof(copy)));
	if (copy.sa.sa_family != family)
		return -EAFNOSUPPORT;
	copy = sockaddr_load(&copy.sa);
	*addr = address_unmap(&copy);
	return 0;
}

int address_export(int family, const union sockaddr_any *addr, struct sockaddr *to, socklen_t *size)
{
	const union sockaddr_any shown = address_map(family, addr);
	const socklen_t full = sockaddr_size(&shown.sa);

	if (!size || (*size && !to))
		return -EFAULT;
	if (*size > INT_MAX)
		return -EINVAL;
	if (*size)
		memcpy(to, &shown, MIN(*size, full));
	*size = full;
	return 0;
}
