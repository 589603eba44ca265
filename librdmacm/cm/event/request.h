/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns a connection request into a new id. */
#ifndef REQUEST_H
#define REQUEST_H

#include "id.h"

/*
 * Needs the listener's lock. Of `param` only the private data is read, which a UD event has in
 * the same place. On failure the peer has been rejected.
 */
int request_take(struct id *listener, const struct ucma_abi_event_resp *request,
		 const struct rdma_conn_param *param, struct id **child);

#endif
