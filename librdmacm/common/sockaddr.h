/* SPDX-License-Identifier: BSD-2-Clause */
/* Socket addresses of the three families. No I/O. */
#ifndef COMMON_SOCKADDR_H
#define COMMON_SOCKADDR_H

#include <infiniband/ib.h>
#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

union sockaddr_any {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
	struct sockaddr_ib ib;
};

struct sockaddr_text {
	char text[INET6_ADDRSTRLEN + sizeof("gid []:65535")];
};

struct ends_text {
	char text[2 * sizeof(struct sockaddr_text) + sizeof(" (local , peer )")];
};

/* The size for the address's family; 0 for NULL and for an unknown family. */
static inline socklen_t sockaddr_size(const struct sockaddr *addr)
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

/* Copies sockaddr_size() bytes. A size that the compiler knows becomes a few moves. */
static inline void sockaddr_copy(void *to, const struct sockaddr *from)
{
	if (from->sa_family == AF_INET)
		memcpy(to, from, sizeof(struct sockaddr_in));
	else if (from->sa_family == AF_INET6)
		memcpy(to, from, sizeof(struct sockaddr_in6));
	else if (from->sa_family == AF_IB)
		memcpy(to, from, sizeof(struct sockaddr_ib));
}

/* An aligned copy, padded with zeros; all zeros if sockaddr_size() is 0. */
static inline union sockaddr_any sockaddr_load(const struct sockaddr *addr)
{
	union sockaddr_any copy;

	memset(&copy, 0, sizeof(copy));
	if (addr)
		sockaddr_copy(&copy, addr);
	return copy;
}

static inline void sockaddr_store(struct sockaddr_storage *to, const union sockaddr_any *from)
{
	memset(to, 0, sizeof(*to));
	sockaddr_copy(to, &from->sa);
}

/* `host` is an IP address or a GID, according to the family. Everything else is 0. */
union sockaddr_any sockaddr_from_host(int family, const void *host);

/* Takes over the IP address or GID, and its scope, from an address of the same family. */
void sockaddr_set_host(union sockaddr_any *addr, const union sockaddr_any *from);

/* The GID of an AF_IB address, or the GID that an IP address has on RoCE. */
static inline union ibv_gid sockaddr_gid(const union sockaddr_any *addr)
{
	union ibv_gid gid = { .raw = { [10] = 0xff, [11] = 0xff } };

	if (addr->sa.sa_family == AF_INET)
		memcpy(gid.raw + 12, &addr->in.sin_addr, sizeof(addr->in.sin_addr));
	else if (addr->sa.sa_family == AF_INET6)
		memcpy(gid.raw, &addr->in6.sin6_addr, sizeof(gid.raw));
	else
		memcpy(gid.raw, &addr->ib.sib_addr, sizeof(gid.raw));
	return gid;
}

/* All are false for an unknown family. A specific address is neither wildcard nor loopback. */
bool sockaddr_same_host(const union sockaddr_any *a, const union sockaddr_any *b);
bool sockaddr_is_wildcard(const union sockaddr_any *addr);
bool sockaddr_is_loopback(const union sockaddr_any *addr);
bool sockaddr_is_link_local(const union sockaddr_any *addr);
bool sockaddr_is_specific(const union sockaddr_any *addr);

/* The port of an AF_IB address is the low 16 bits of the service ID. */
__be16 sockaddr_port(const struct sockaddr *addr);
void sockaddr_set_port(union sockaddr_any *addr, __be16 port);

/* Sets the service ID and its mask, which leaves the port open if `port` is 0. */
void sockaddr_ib_set_service(struct sockaddr_ib *addr, uint16_t port_space, __be16 port);

/* For trace lines: sockaddr_format(addr).text lasts until the end of the full expression. */
struct sockaddr_text sockaddr_format(const struct sockaddr *addr);

/* Both addresses of an id, in brackets after a blank. Empty for NULL. */
struct ends_text sockaddr_format_ends(const struct rdma_addr *addr);

#endif
