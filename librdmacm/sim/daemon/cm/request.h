/* SPDX-License-Identifier: BSD-2-Clause */
/* The sending end of a connection request or a UD lookup. */
#ifndef SIM_DAEMON_CM_REQUEST_H
#define SIM_DAEMON_CM_REQUEST_H

#include "sim/daemon/cm/id.h"

int request_connect(struct cm_id *id, const struct ucma_abi_conn_param *param,
		    struct ucma_abi_ece ece);

#endif
