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
socklen_t sockaddr_size(const struct sockaddr *addr);

/* An aligned copy, padded with zeros; all zeros if sockaddr_size() is 0. */
union sockaddr_any sockaddr_load(const struct sockaddr *addr);

void sockaddr_store(struct sockaddr_storage *to, const union sockaddr_any *from);

/* `host` is an IP address or a GID, according to the family. Everything else is 0. */
union sockaddr_any sockaddr_from_host(int family, const void *host);

/* Takes over the IP address or GID, and its scope, from an address of the same family. */
void sockaddr_set_host(union sockaddr_any *addr, const union sockaddr_any *from);

/* The GID of an AF_IB address, or the GID that an IP address has on RoCE. */
union ibv_gid sockaddr_gid(const union sockaddr_any *addr);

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
