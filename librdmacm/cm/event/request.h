/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a connection request into a new id. */
#ifndef CM_EVENT_REQUEST_H
#define CM_EVENT_REQUEST_H

#include "cm/id/id.h"

/*
 * Needs the listener's lock. Of `param` only the private data is read, which a UD event has in
 * the same place. On failure the peer has been rejected.
 */
int request_take(struct id *listener, const struct ucma_abi_event_resp *request,
		 const struct rdma_conn_param *param, struct id **child);

#endif
