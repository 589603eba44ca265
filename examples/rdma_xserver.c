// SPDX-License-Identifier: BSD-2-Clause
/* Receives one message over RC or XRC. An XRC receiver has no queue but a shared one (SRQ). */
#include <endian.h>
#include <stdio.h>

#include "endpoint.h"

static const char help[] = "Usage: rdma_xserver [OPTION]...\n"
			   "Accept one rdma_xclient and receive its message.\n"
			   "\n" SERVER_HELP TYPE_HELP;

/* Returns the new SRQ's number, by which the sender must name it. */
static __be32 create_srq(struct rdma_cm_id *id)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 1, .max_sge = 1 } };
	uint32_t number = 0;

	check(rdma_create_srq(id, NULL, &attr), "rdma_create_srq");
	check(rdma_seterrno(ibv_get_srq_num(id->srq, &number)), "ibv_get_srq_num");
	return htobe32(number);
}

int main(int argc, char **argv)
{
	struct address_spec spec = { ENDPOINT_DEFAULTS };
	struct ibv_qp_init_attr attr = { 0 };
	struct rdma_conn_param param = { 0 };
	struct rdma_cm_id *listener, *id;
	char message[MESSAGE_SIZE];
	struct ibv_mr *mr;
	__be32 srq_number;

	parse_address_spec(argc, argv, "s:f:p:c:", help, &spec);
	if (spec.qp_type == IBV_QPT_RC) {
		/* Nothing is sent, but an RC QP must have both queues. */
		attr.cap.max_send_wr = attr.cap.max_recv_wr = 1;
		attr.cap.max_send_sge = attr.cap.max_recv_sge = 1;
	}

	listener = create_endpoint(&spec, &attr);
	check(rdma_listen(listener, 0), "rdma_listen");
	printf("listening on port %u\n", spec.port);
	check_event(rdma_get_request(listener, &id), "rdma_get_request", listener);
	print_client(id);

	if (spec.qp_type == IBV_QPT_XRC_RECV) {
		srq_number = create_srq(id);
		param.private_data = &srq_number;
		param.private_data_len = sizeof(srq_number);
	}

	/* rdma_post_recv() uses the id's SRQ if it has one. */
	mr = rdma_reg_msgs(id, message, sizeof(message));
	check(!mr, "rdma_reg_msgs");
	check(rdma_post_recv(id, NULL, message, sizeof(message), mr), "rdma_post_recv");
	check_event(rdma_accept(id, &param), "rdma_accept", id);
	printf("received %u bytes\n", await_receive(id));

	rdma_disconnect(id);
	rdma_dereg_mr(mr);
	rdma_destroy_ep(id);
	rdma_destroy_ep(listener);
	return 0;
}
