/* SPDX-License-Identifier: BSD-2-Clause */
/* Puts the library's structures into the transcript, without what changes from run to run. */
#ifndef DESCRIBE_H
#define DESCRIBE_H

#include <rdma/rdma_cma.h>

void describe_address(const char *label, const struct sockaddr *address);
/* Every field of the id, with its path records, queues and QP. */
void describe_id(const char *name, struct rdma_cm_id *id);
void describe_qp(struct ibv_qp *qp);
void describe_qp_state(struct ibv_qp *qp);
/* The attributes that the mask selects. */
void describe_qp_attr(const struct ibv_qp_attr *attr, int mask);
void describe_qp_init_attr(const struct ibv_qp_init_attr *attr);
void describe_event(const struct rdma_cm_event *event);
void describe_addrinfo(const struct rdma_addrinfo *list);

#endif
