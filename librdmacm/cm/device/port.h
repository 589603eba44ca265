/* SPDX-License-Identifier: BSD-2-Clause */
/* This host's RDMA ports, and the IP addresses that lie on them. */
#ifndef CM_DEVICE_PORT_H
#define CM_DEVICE_PORT_H

#include <infiniband/sa.h>
#include <stdbool.h>

#include "common/sockaddr.h"

enum port_transport {
	PORT_INFINIBAND,
	PORT_ROCE,
	PORT_IWARP,
};

struct port {
	struct ibv_context *verbs;
	uint8_t number;
	enum port_transport transport;
	struct ibv_port_attr attr;
};

/* By device order, then by port number. */
struct port_list {
	struct port *ports;
	size_t count;
	struct ibv_context **devices;
};

int port_query(struct ibv_context *verbs, uint8_t number, struct port *port);

int port_list_get(struct port_list *list);
void port_list_put(struct port_list *list);

static inline bool port_is_active(const struct port *port)
{
	return port->attr.state == IBV_PORT_ACTIVE;
}

/* The port's first GID and its first pkey. */
int port_ib_address(const struct port *port, union sockaddr_any *addr);

/* An AF_INET or AF_INET6 address of the port; a link-local one only if it has no other. */
int port_ip_address(const struct port *port, int family, union sockaddr_any *addr);

/* The GID and pkey of the IPoIB interface that has this IP address, or -EADDRNOTAVAIL. */
int port_ipoib_address(const union sockaddr_any *ip, union sockaddr_any *addr);

bool port_has_gid(const struct port *port, const union ibv_gid *gid);

/* The index of a pkey in the port's table, preferring full membership; or a negative errno. */
int port_pkey_index(struct ibv_context *verbs, uint8_t number, __be16 pkey);

#endif
