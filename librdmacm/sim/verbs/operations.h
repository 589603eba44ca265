/* SPDX-License-Identifier: BSD-2-Clause */
/* The verbs that programs reach through a context's function pointers, not by name. */
#ifndef SIM_VERBS_OPERATIONS_H
#define SIM_VERBS_OPERATIONS_H

#include <infiniband/verbs.h>

int operation_query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
			 size_t size);
int operation_query_device(struct ibv_context *context,
			   const struct ibv_query_device_ex_input *input,
			   struct ibv_device_attr_ex *attr, size_t size);
struct ibv_qp *operation_create_qp(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr);
int operation_poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *wc);
int operation_notify_cq(struct ibv_cq *cq, int solicited_only);
int operation_post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad);
int operation_post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);
int operation_post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad);

#endif
