/* SPDX-License-Identifier: BSD-2-Clause */
/* Route resolution: the subnet administrator's paths, RoCE's, and those that a program brings. */
#ifndef SIM_DAEMON_CM_ROUTE_H
#define SIM_DAEMON_CM_ROUTE_H

#include "sim/daemon/cm/id.h"

int route_resolve(struct cm_id *id, uint32_t timeout_ms);

/* RDMA_OPTION_IB_PATH. The path is not checked until it is used. */
int route_install(struct cm_id *id, const uint8_t *paths, size_t size);

uint64_t route_query_count(void);

#endif
