/* SPDX-License-Identifier: BSD-2-Clause */
/* InfiniBand path records. No I/O. */
#ifndef CM_WIRE_PATH_H
#define CM_WIRE_PATH_H

#include <rdma/rdma_cma.h>
#include <stdbool.h>

enum {
	PKEY_FULL_MEMBER = 0x8000,
	PKEY_PARTITION_MASK = 0x7fff,
};

/* Unpacks the subnet administrator's wire format into the form that id->route shows. */
struct ibv_sa_path_rec path_unpack(const struct ibv_path_data *data);

/* The reverse, flagged as RDMA_OPTION_IB_PATH wants it. */
struct ibv_path_data path_pack(const struct ibv_sa_path_rec *record);

__be32 path_flow_label(const struct ibv_path_record *path);

/* The first path that is flagged primary and outbound, or NULL. */
const struct ibv_path_data *path_find_outbound(const struct ibv_path_data *paths, size_t count);

/* The first that RDMA_OPTION_IB_PATH would take: one for both directions, and for management. */
const struct ibv_path_data *path_find_installable(const struct ibv_path_data *paths, size_t count);

/* Whether the path could carry a packet: it has GIDs, LIDs and an MTU. */
bool path_is_sound(const struct ibv_path_record *path);

/* Whether the path is sound, and leads between these GIDs in their partition. */
bool path_joins(const struct ibv_path_record *path, const struct rdma_ib_addr *ends);

struct ibv_path_data path_to_self(const struct ibv_port_attr *port, const union ibv_gid *gid,
				  __be16 pkey);

#endif
