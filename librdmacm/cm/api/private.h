/* SPDX-License-Identifier: BSD-2-Clause */
/* All that rsockets use of the connection manager, beyond its public calls. */
#ifndef CM_API_PRIVATE_H
#define CM_API_PRIVATE_H

#include <rdma/rdma_cma.h>

/*
 * As rdma_create_id(), for an id whose device context the program never sees, so that a child of
 * fork() can open contexts of its own. RDMACM_TIMEOUT_MS does not apply to the id. Returns 0 or a
 * negative errno.
 */
int cm_create_private_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
			 enum rdma_port_space ps);

/* The id's first path, in the form that RDMA_OPTION_IB_PATH takes. The id must have one. */
struct ibv_path_data cm_export_path(const struct rdma_cm_id *id);

#endif
