/* SPDX-License-Identifier: BSD-2-Clause */
/* Conversions between the formats of the kernel, the fabric and the API. Nothing here does I/O. */
#ifndef CM_WIRE_WIRE_H
#define CM_WIRE_WIRE_H

#include <infiniband/sa.h>
#include <rdma/ib_user_sa.h>
#include <rdma/rdma_cma.h>
#include <stdbool.h>

#include "common/kern_attr.h"

/* path.c: InfiniBand path records. */

enum {
	PKEY_FULL_MEMBER = 0x8000,
	PKEY_PARTITION_MASK = 0x7fff,
};

/* Unpacks the subnet administrator's wire format into the form that id->route shows. */
struct ibv_sa_path_rec path_unpack(const struct ibv_path_data *data);

/* The reverse of path_unpack(). Sets the flags that RDMA_OPTION_IB_PATH requires. */
struct ibv_path_data path_pack(const struct ibv_sa_path_rec *record);

__be32 path_flow_label(const struct ibv_path_record *path);

/* The first path that is flagged primary and outbound, or NULL. */
const struct ibv_path_data *path_find_outbound(const struct ibv_path_data *paths, size_t count);

/* The first path that RDMA_OPTION_IB_PATH takes (primary, bidirectional and GMP), or NULL. */
const struct ibv_path_data *path_find_installable(const struct ibv_path_data *paths, size_t count);

/* Raises a hop limit of 0, so that packets on the path get a GRH. */
void path_require_grh(struct ibv_path_record *path);

/* Whether the path could carry a packet: it has GIDs, LIDs and an MTU. */
bool path_is_sound(const struct ibv_path_record *path);

/* Whether the path is sound, and leads between these GIDs in their partition. */
bool path_joins(const struct ibv_path_record *path, const struct rdma_ib_addr *ends);

struct ibv_path_data path_to_self(const struct ibv_port_attr *port, const union ibv_gid *gid,
				  __be16 pkey);

/* Converts only the fields that path_pack() reads. */
struct ibv_sa_path_rec path_from_kernel(const struct ib_user_path_rec *from);

/* addrinfo_list.c: rdma_addrinfo entries. Programs free their parts, so each part is a block. */

/* Allocates an entry with the flags, family, QP type and port space of `model`, or returns NULL. */
struct rdma_addrinfo *addrinfo_like(const struct rdma_addrinfo *model);

/* Copies `from` into an address of an entry, unless that address is set already. */
int addrinfo_fill_addr(struct sockaddr **to, socklen_t *to_size, const struct sockaddr *from,
		       socklen_t size);

/* Copies what a lookup reads of the hints. `*copy` needs freeing even on failure. */
int addrinfo_copy_hints(const struct rdma_addrinfo *hints, struct rdma_addrinfo **copy);

void addrinfo_free(struct rdma_addrinfo *info);

/* event_text.c: events in words. */

/* The usual remedy for the cause that rdma_event_status_str() names, or NULL for a success. */
const char *event_remedy(enum rdma_cm_event_type type, int status);

#endif
