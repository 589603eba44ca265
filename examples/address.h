/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads and builds AF_INET, AF_INET6 and AF_IB addresses alike. */
#ifndef EXAMPLES_ADDRESS_H
#define EXAMPLES_ADDRESS_H

#include <infiniband/ib.h>
#include <netinet/in.h>
#include <rdma/rdma_cma.h>
#include <stdint.h>

union address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
	struct sockaddr_ib ib;
};

struct host_text {
	char text[INET6_ADDRSTRLEN + sizeof("%18446744073709551615")];
};

/* The IP address or GID, followed by its scope id if it has one. */
struct host_text address_host(const struct sockaddr *address);
struct host_text address_gid(const union ibv_gid *gid);
/* For AF_IB, the low 16 bits of the service ID. */
uint16_t address_port(const struct sockaddr *address);

/* A GID in the default partition, with port 0. */
union address gid_address(const struct in6_addr *gid);
/* The loopback address of the port that has this @index among all ports, from 1. */
union address loopback_address(uint32_t index, int family);
void set_address_port(union address *address, enum rdma_port_space space, uint16_t port);
socklen_t address_size(const union address *address);

#endif
