/* SPDX-License-Identifier: BSD-2-Clause */
/* XRC endpoints on the first device, as rdma_create_ep() makes them. */
#ifndef TEST_XRC_ENDPOINTS_H
#define TEST_XRC_ENDPOINTS_H

#include "support.h"

#define XRC_SRQ_SIZE 32

/* The attributes may be NULL. */
struct rdma_cm_id *xrc_receiver(struct ibv_qp_init_attr *attr);
struct rdma_cm_id *xrc_sender(struct rdma_cm_id *receiver, struct ibv_qp_init_attr *attr);

void create_xrc_srq(struct rdma_cm_id *id);
void create_xrc_receiving_qp(struct rdma_cm_id *id);

#endif
