// SPDX-License-Identifier: BSD-2-Clause
/* Sends one message over RC or XRC. An XRC sender names the receiver's shared queue (SRQ). */
#include <endian.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "endpoint.h"

static const char help[] = "Usage: rdma_xclient [OPTION]...\n"
			   "Send one message to rdma_xserver.\n"
			   "\n" CLIENT_HELP TYPE_HELP;

/* The server puts its SRQ's number in the private data of its answer. */
static uint32_t remote_srq_number(const struct rdma_conn_param *answer)
{
	__be32 number;

	if (answer->private_data_len < sizeof(number))
		errx(EXIT_FAILURE, "the server named no SRQ");
	memcpy(&number, answer->private_data, sizeof(number));
	return be32toh(number);
}

int main(int argc, char **argv)
{
	struct address_spec spec = { ENDPOINT_DEFAULTS, .remote = "127.0.0.1" };
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = 1, .max_send_sge = 1 },
		.sq_sig_all = 1,
	};
	char message[MESSAGE_SIZE] = "hello";
	struct ibv_sge sge = { .addr = (uintptr_t)message, .length = sizeof(message) };
	struct ibv_send_wr request = { .opcode = IBV_WR_SEND, .sg_list = &sge, .num_sge = 1 }, *bad;
	struct rdma_cm_id *id;
	struct ibv_mr *mr;

	parse_address_spec(argc, argv, "s:f:p:c:", help, &spec);
	/* An RC QP must have a receive queue, and an XRC sender must not. */
	if (spec.qp_type == IBV_QPT_RC)
		attr.cap.max_recv_wr = attr.cap.max_recv_sge = 1;

	id = create_endpoint(&spec, &attr);
	mr = rdma_reg_msgs(id, message, sizeof(message));
	check(!mr, "rdma_reg_msgs");
	check_event(rdma_connect(id, NULL), "rdma_connect", id);
	print_server(id);

	/* A synchronous call leaves its event in the id. */
	if (spec.qp_type == IBV_QPT_XRC_SEND)
		request.qp_type.xrc.remote_srqn = remote_srq_number(&id->event->param.conn);
	request.send_flags = inline_flag(id);
	sge.lkey = mr->lkey;
	check(rdma_seterrno(ibv_post_send(id->qp, &request, &bad)), "ibv_post_send");
	await_send(id);
	printf("sent %zu bytes\n", sizeof(message));

	rdma_disconnect(id);
	rdma_dereg_mr(mr);
	rdma_destroy_ep(id);
	return 0;
}
