/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads AF_INET, AF_INET6 and AF_IB addresses alike. */
#ifndef EXAMPLES_ADDRESS_H
#define EXAMPLES_ADDRESS_H

#include <infiniband/verbs.h>
#include <netinet/in.h>
#include <stdint.h>

struct host_text {
	char text[INET6_ADDRSTRLEN + sizeof("%18446744073709551615")];
};

/* The IP address or GID, followed by its scope id if it has one. */
struct host_text address_host(const struct sockaddr *address);
struct host_text address_gid(const union ibv_gid *gid);
/* For AF_IB, the low 16 bits of the service ID. */
uint16_t address_port(const struct sockaddr *address);

#endif
