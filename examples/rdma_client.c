// SPDX-License-Identifier: BSD-2-Clause
/* The shortest client: synchronous calls, one message each way. */
#include <stdio.h>

#include "endpoint.h"

static const char help[] = "Usage: rdma_client [OPTION]...\n"
			   "Send one message to rdma_server and wait for its answer.\n"
			   "\n" CLIENT_HELP;

int main(int argc, char **argv)
{
	struct address_spec spec = { ENDPOINT_DEFAULTS, .remote = "127.0.0.1" };
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.sq_sig_all = 1,
	};
	struct {
		char out[MESSAGE_SIZE], in[MESSAGE_SIZE];
	} messages = { .out = "hello" };
	struct rdma_cm_id *id;
	struct ibv_mr *mr;

	parse_address_spec(argc, argv, "s:f:p:", help, &spec);

	/* One call resolves the address and the route, and makes the QP with its CQs. */
	id = create_endpoint(&spec, &attr);
	mr = rdma_reg_msgs(id, &messages, sizeof(messages));
	check(!mr, "rdma_reg_msgs");
	check(rdma_post_recv(id, NULL, messages.in, MESSAGE_SIZE, mr), "rdma_post_recv");
	check_event(rdma_connect(id, NULL), "rdma_connect", id);
	print_server(id);

	check(rdma_post_send(id, NULL, messages.out, MESSAGE_SIZE, mr, inline_flag(id)),
	      "rdma_post_send");
	await_send(id);
	printf("received an answer of %u bytes\n", await_receive(id));

	/* This may fail if the server disconnected first, which is harmless. */
	rdma_disconnect(id);
	rdma_dereg_mr(mr);
	rdma_destroy_ep(id);
	return 0;
}
