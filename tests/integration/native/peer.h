/* SPDX-License-Identifier: BSD-2-Clause */
/* Clients on the guest's second host, driven from this process. */
#ifndef NATIVE_PEER_H
#define NATIVE_PEER_H

#include "helpers.h"

/* An unchecked fixture that the functions below need. */
void connect_peer(void);
/* With port 0. */
union address peer_address(struct kind kind);
/* An id of the peer's that has no address yet. */
struct rdma_cm_id *open_on_peer(enum rdma_port_space ps);
/* With a QP, and a route to the listener's port at the first port's address. */
struct rdma_cm_id *open_peer_client(struct rdma_cm_id *listener, struct kind kind);

#endif
