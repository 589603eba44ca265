/* SPDX-License-Identifier: BSD-2-Clause */
/* Socket addresses of the three families. No I/O. */
#ifndef SOCKADDR_H
#define SOCKADDR_H

#include <infiniband/ib.h>
#include <netinet/in.h>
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

/* 0 for NULL and for an unknown family. */
socklen_t sockaddr_size(const struct sockaddr *addr);

/* An aligned copy, padded with zeros; all zeros if sockaddr_size() is 0. */
union sockaddr_any sockaddr_load(const struct sockaddr *addr);

/* For AF_IB, the low 16 bits of the service ID. */
__be16 sockaddr_port(const struct sockaddr *addr);

/* Sets the service ID and its mask, which leaves the port open when that is 0. */
void sockaddr_ib_set_service(struct sockaddr_ib *addr, uint16_t port_space, __be16 port);

/* For trace lines: sockaddr_format(addr).text lasts until the end of the full expression. */
struct sockaddr_text sockaddr_format(const struct sockaddr *addr);

#endif
