// SPDX-License-Identifier: BSD-2-Clause
#include "xrc_endpoints.h"

#include <rdma/rdma_verbs.h>
#include <stdio.h>

static struct rdma_cm_id *create_endpoint(enum ibv_qp_type type, uint16_t port,
					  struct ibv_qp_init_attr *attr)
{
	const struct rdma_addrinfo hints = {
		.ai_flags = type == IBV_QPT_XRC_RECV ? RAI_PASSIVE : 0,
		.ai_port_space = RDMA_PS_IB,
		.ai_qp_type = type,
	};
	struct rdma_addrinfo *info;
	struct rdma_cm_id *id;
	char service[8];

	snprintf(service, sizeof(service), "%u", port);
	assert_ok(rdma_getaddrinfo(fabric_address_text(FIRST_DEVICE, AF_INET), service, &hints,
				   &info));
	assert_ok(rdma_create_ep(&id, info, NULL, attr));
	rdma_freeaddrinfo(info);
	ck_assert_int_eq(id->qp_type, type);
	return id;
}

struct rdma_cm_id *xrc_receiver(struct ibv_qp_init_attr *attr)
{
	return create_endpoint(IBV_QPT_XRC_RECV, 0, attr);
}

struct rdma_cm_id *xrc_sender(struct rdma_cm_id *receiver, struct ibv_qp_init_attr *attr)
{
	return create_endpoint(IBV_QPT_XRC_SEND, be16toh(rdma_get_src_port(receiver)), attr);
}

void create_xrc_srq(struct rdma_cm_id *id)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = XRC_SRQ_SIZE, .max_sge = 1 } };

	assert_ok(rdma_create_srq(id, NULL, &attr));
}

void create_xrc_receiving_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = { .qp_type = IBV_QPT_XRC_RECV };

	assert_ok(rdma_create_qp(id, NULL, &attr));
}
