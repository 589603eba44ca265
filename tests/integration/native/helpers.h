/* SPDX-License-Identifier: BSD-2-Clause */
/* The fabric's ports by number, and steps that several of these suites share. */
#ifndef NATIVE_HELPERS_H
#define NATIVE_HELPERS_H

#include "cm_helpers.h"

extern const struct test_suite addresses_suite, ip_header_suite, loopback_suite,
	loopback_listener_suite, loopback_ports_suite, qkey_suite, qkey_privilege_suite,
	trace_suite;

#define DEFAULT_PKEY 0xffff
#define CHOSEN_QKEY  0x1badcafeU
#define OTHER_QKEY   0x0ddba11U

struct kind {
	enum rdma_port_space ps;
	int family;
};

/* RC and UD over IPv4, IPv6 and AF_IB. The fabric carries the first kind_count() of them. */
extern const struct kind kinds[6];
int kind_count(void);
int ip_kind_count(void);

/* Ports are numbered from 1, across devices. */
int port_count(void);
/* The name is "ADDR", "NETDEV" or the like. */
const char *port_variable(int port, const char *name);
uint16_t second_pkey(void);
void assert_on_port(struct rdma_cm_id *id, int port);

/* These addresses have port 0, and on AF_IB the default pkey. */
union address kind_address(struct kind kind, const char *text);
union address port_address(struct kind kind, int port);
union address any_address(struct kind kind);
union address loopback_address(struct kind kind, uint32_t index);
/* The host, with the listener's port. */
union address towards(struct rdma_cm_id *listener, union address host);
#define assert_host(address, expected) assert_host_at(HERE, (address), (expected))
void assert_host_at(struct place place, const struct sockaddr *address, union address expected);
const struct sockaddr_ib *as_native(const struct sockaddr *address);

/* The source may be NULL. */
void resolve_from(struct rdma_cm_id *id, union address *source, union address destination);
/* A new id with a route to the listener's port at this host. */
struct rdma_cm_id *open_towards(struct rdma_cm_id *listener, union address *source,
				union address host);
/* Listens on the wildcard, or on the port's GID for native UD, which the wildcard cannot serve. */
struct rdma_cm_id *open_wide_listener(struct kind kind, int port);
/* Accepts, checks that data flows both ways, and destroys the client and the server. */
void finish_connection(struct pair *pair);
/* Connects a client that has a route, checks that both ends are on the port, and destroys it. */
void assert_loops_back(struct rdma_cm_id *listener, struct rdma_cm_id *client, int port);

int set_qkey_option(struct rdma_cm_id *id, uint32_t qkey);
/* A native UD listener on the first port, and a client on the last one that has a route. */
struct pair native_pair(uint16_t pkey);

#endif
