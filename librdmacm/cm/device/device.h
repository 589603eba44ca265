/* SPDX-License-Identifier: BSD-2-Clause */
/* This host's RDMA devices and ports. */
#ifndef CM_DEVICE_DEVICE_H
#define CM_DEVICE_DEVICE_H

#include <infiniband/sa.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

#include "common/sockaddr.h"

/* device.c: the process's RDMA devices: one context, one default PD and one XRC domain for each. */

/* These fields do not change while a reference is held. */
struct device {
	struct ibv_context *verbs;
	struct ibv_pd *pd;
	uint8_t max_responder_resources;
	uint8_t max_initiator_depth;
	uint8_t max_iwarp_private_data;
	bool is_iwarp;
	bool is_infiniband[UINT8_MAX + 1]; /* by port number */
	bool requires_grh[UINT8_MAX + 1];  /* the InfiniBand ports of a virtual function */
};

/* Starts the library up. While there is no device, each call scans again and fails with -ENODEV. */
int devices_init(void);

/* Call before making an id for the program. The contexts of ids then stay open while idle. */
void devices_note_shown(void);

/* Takes a reference to the device that the kernel named, opening it if need be. */
int device_get(__be64 guid, uint32_t index, struct device **device);
void device_put(struct device *device);

/* Notes that the kernel has announced the device's removal. Needs a reference. */
void device_note_removal(struct device *device);

int device_get_xrcd(struct device *device, struct ibv_xrcd **xrcd);

/* As rdma_get_devices(), which opens every device. Returns their number, or a negative errno. */
int device_list_get(struct ibv_context ***list);
void device_list_put(struct ibv_context **list);

/* port.c: this host's RDMA ports, and the IP addresses that lie on them. */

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

/* The ports are sorted by device, and then by port number. */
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

/*
 * A limited member of a partition cannot reach another, and so not itself. The next two functions
 * therefore prefer a partition of which the port is a full member.
 */

/* The port's first GID, and a pkey from as early in its table as possible. */
int port_ib_address(const struct port *port, union sockaddr_any *addr);

/* An AF_INET or AF_INET6 address of the port; a link-local one only if it has no other. */
int port_ip_address(const struct port *port, int family, union sockaddr_any *addr);

/* The GID and pkey of the IPoIB interface that has this IP address, or -EADDRNOTAVAIL. */
int port_ipoib_address(const union sockaddr_any *ip, union sockaddr_any *addr);

bool port_has_gid(const struct port *port, const union ibv_gid *gid);

/* Returns 0 for a full member, -EHOSTUNREACH for a limited one, and -ENOENT for neither. */
int port_check_membership(const struct port *port, __be16 pkey);

/* The index of a pkey in the port's table, preferring full membership; or a negative errno. */
int port_pkey_index(struct ibv_context *verbs, uint8_t number, __be16 pkey);

/*
 * local_path.c: an InfiniBand port's path to itself, built from the port's own data. Building it
 * takes no query to the subnet administrator, and no multicast, which a fabric need not loop back
 * to the sender.
 */

/*
 * Fails with -ENETDOWN if the port is down or has no LID, and with -EHOSTUNREACH if it is only a
 * limited member of the partition.
 */
int local_path_build(const struct port *port, const union ibv_gid *gid, __be16 pkey,
		     struct ibv_path_data *path);

/* `dst` must be on an active InfiniBand port, and a specific `src` on that port and partition. */
int local_path_find(const union sockaddr_any *src, const union sockaddr_any *dst,
		    struct ibv_path_data *path);

#endif
