/* SPDX-License-Identifier: BSD-2-Clause */
/* Questions about the topology that only the connection manager asks. */
#ifndef SIM_DAEMON_CM_NETWORK_H
#define SIM_DAEMON_CM_NETWORK_H

#include "sim/daemon/board.h"

/* An IP address of a port, with its interface. `address` is NULL where there is none. */
struct attachment {
	struct sim_place place;
	const struct sim_address *address;
};

/* Whether the port can send and receive. False for an empty place. */
bool network_port_works(struct sim_place place);

/* -1 if the port is not in that partition. Full and limited members count alike. */
int network_pkey_index(struct sim_place place, uint16_t pkey);
uint16_t network_pkey_at(int index);
bool network_same_partition(uint16_t a, uint16_t b);

struct attachment network_find_owner(const union sockaddr_any *ip);

/* With its first address. */
struct attachment network_find_interface(uint32_t index);

/* Whether the machine has the address. If no port has it, its interface has no RDMA device. */
bool network_is_machines(const union sockaddr_any *ip);

/* The port's own copy of an address, in any scope; or NULL. */
const struct sim_address *network_address_on(struct sim_place place, const union sockaddr_any *ip);

/* The address that stands for all loopback addresses of this family on a port, or NULL. */
const struct sim_address *network_loopback_on(struct sim_place place, int family);

/* The source from which a packet would go to this address, which may be a multicast one. */
struct attachment network_find_source_for(const union sockaddr_any *ip);

bool network_is_multicast(const union sockaddr_any *ip);

#endif
