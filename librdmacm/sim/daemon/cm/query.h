/* SPDX-License-Identifier: BSD-2-Clause */
/* What an id tells of its addresses and its route. The responses start as zeros. */
#ifndef SIM_DAEMON_CM_QUERY_H
#define SIM_DAEMON_CM_QUERY_H

#include "sim/daemon/cm/id.h"

void query_addresses(const struct cm_id *id, struct ucma_abi_query_addr_resp *response);
void query_gids(const struct cm_id *id, struct ucma_abi_query_addr_resp *response);
void query_route(const struct cm_id *id, struct ucma_abi_query_route_resp *response);

#endif
