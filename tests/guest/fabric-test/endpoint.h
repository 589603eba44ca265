/* SPDX-License-Identifier: BSD-2-Clause */
/* QPs on the fabric ib, set up with verbs alone. Any failure fails the test. */
#ifndef ENDPOINT_H
#define ENDPOINT_H

#include <infiniband/verbs.h>
#include <stdbool.h>

#define QKEY 0x1234

/* A port, with all that its QPs share. The test's process ends without closing it. */
struct port {
	struct ibv_context *context;
	uint8_t number;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	char buffer[128];
};

/* All ports count from 1, in device order. */
struct port *open_port(int index);
uint16_t port_lid(const struct port *port);

struct ibv_qp *datagram_qp(struct port *port, uint16_t pkey_index);
struct ibv_qp *reliable_qp(struct port *port, uint16_t pkey_index, struct ibv_srq *srq);
void connect_qps(struct ibv_qp *a, struct ibv_qp *b);

/* The fabric delivers during the post, so these can say at once whether `to` got the message. */
bool datagram_arrives(struct ibv_qp *from, struct ibv_qp *to, uint32_t qkey);
bool multicast_arrives(struct ibv_qp *from, struct ibv_qp *to);
bool message_arrives(struct ibv_qp *from, struct ibv_qp *to);

void post_receive(struct ibv_qp *qp);
bool has_received(struct ibv_qp *qp);

#endif
