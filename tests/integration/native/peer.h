/* SPDX-License-Identifier: BSD-2-Clause */
/* Clients on the guest's second host, driven from this process. They need connect_peer(). */
#ifndef NATIVE_PEER_H
#define NATIVE_PEER_H

#include "helpers.h"

/* The second host's address, with port 0. */
union address peer_address(struct kind kind);
/* The client has a QP, and a route to the listener's port at the first port's address. */
struct rdma_cm_id *open_peer_client(struct rdma_cm_id *listener, struct kind kind);

#endif
