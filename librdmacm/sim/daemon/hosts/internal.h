/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The hosts of --hosts. Each is a network namespace, in which each port has a veth interface. The
 * other ends are on bridges in the daemon's own namespace, one bridge for each port number.
 */
#ifndef SIM_DAEMON_HOSTS_INTERNAL_H
#define SIM_DAEMON_HOSTS_INTERNAL_H

#include <net/ethernet.h>

#include "sim/daemon/control.h"

/* rtnetlink.c: each function makes one request on the socket `fd`, and returns its result. */

struct rtnl_link {
	const char *name;
	uint32_t index;
};

/* Returns a socket for the daemon's current namespace. */
int rtnl_open(void);

int rtnl_add_bridge(int fd, struct rtnl_link bridge);

/* `own` goes on the bridge, and `peer` into the namespace. Both are down. */
int rtnl_add_veth(int fd, struct rtnl_link own, uint32_t bridge, struct rtnl_link peer,
		  const struct ether_addr *peer_address, int peer_namespace);

int rtnl_delete_link(int fd, uint32_t index);
int rtnl_set_up(int fd, uint32_t index);

/* Returns 1 once the link passes packets, or else 0. */
int rtnl_is_running(int fd, uint32_t index);

int rtnl_forgo_link_local(int fd, uint32_t index);
int rtnl_add_address(int fd, uint32_t index, const union sockaddr_any *ip, uint8_t prefix_length);

/* Adds or replaces a permanent entry. */
int rtnl_set_neighbour(int fd, uint32_t index, const union sockaddr_any *ip,
		       const struct ether_addr *address);

/* network.c */

/* Sets up the daemon's own namespace, once the devices are declared. */
int ip_network_init(void);

/* Takes ownership of `route_socket`, which belongs to the host's new `namespace`. */
int ip_network_attach(unsigned int host, int namespace, int route_socket);

/* From now on no packet leaves the host's namespace. */
void ip_network_detach(unsigned int host);

/* Waits until the attached hosts' interfaces pass packets. */
int ip_network_await(void);

#endif
