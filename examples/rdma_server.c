// SPDX-License-Identifier: BSD-2-Clause
/* The shortest server: synchronous calls, one client, one message each way. */
#include <stdio.h>

#include "endpoint.h"

static const char help[] = "Usage: rdma_server [OPTION]...\n"
			   "Accept one rdma_client and echo its message.\n"
			   "\n" SERVER_HELP;

int main(int argc, char **argv)
{
	struct address_spec spec = { ENDPOINT_DEFAULTS };
	struct ibv_qp_init_attr attr = {
		.cap = { .max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1 },
		.sq_sig_all = 1,
	};
	char message[MESSAGE_SIZE] = { 0 };
	struct rdma_cm_id *listener, *id;
	struct ibv_mr *mr;
	uint32_t length;

	parse_address_spec(argc, argv, "s:f:p:", help, &spec);

	/* The listener keeps the attributes, and makes a QP from them for each request. */
	listener = create_endpoint(&spec, &attr);
	check(rdma_listen(listener, 0), "rdma_listen");
	printf("listening on port %u\n", spec.port);
	check_event(rdma_get_request(listener, &id), "rdma_get_request", listener);
	print_client(id);

	/* The client may send the moment it is accepted, so the receive is posted first. */
	mr = rdma_reg_msgs(id, message, sizeof(message));
	check(!mr, "rdma_reg_msgs");
	check(rdma_post_recv(id, NULL, message, sizeof(message), mr), "rdma_post_recv");
	check_event(rdma_accept(id, NULL), "rdma_accept", id);

	length = await_receive(id);
	check(rdma_post_send(id, NULL, message, length, mr, inline_flag(id)), "rdma_post_send");
	await_send(id);
	printf("echoed %u bytes\n", length);

	/* This may fail if the client disconnected first, which is harmless. */
	rdma_disconnect(id);
	rdma_dereg_mr(mr);
	rdma_destroy_ep(id);
	rdma_destroy_ep(listener);
	return 0;
}
