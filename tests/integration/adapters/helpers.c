// SPDX-License-Identifier: BSD-2-Clause
#include "helpers.h"

#include <rdma/rdma_verbs.h>

struct pair pair_between(enum rdma_port_space ps, union address from, union address to)
{
	struct pair pair = { .listener = open_listener(ps, to), .client = open_bound(ps, from) };

	resolve_route(pair.client, listener_address(pair.listener));
	create_qp(pair.client);
	return pair;
}

void assert_pair_works(struct pair pair)
{
	pair_request(&pair, NULL);
	if (pair.client->qp_type == IBV_QPT_UD) {
		struct rdma_ud_param target;

		assert_ok(rdma_accept(pair.server, NULL));
		target = take_target(pair.client);
		assert_datagram_passes(pair.client, &target, pair.server);
	} else {
		pair_accept(&pair, NULL);
		assert_message_passes(pair.client, pair.server);
	}
	pair_close(&pair);
}

enum ibv_wc_status carry_out(struct rdma_cm_id *id, struct ibv_send_wr request)
{
	struct ibv_send_wr *refused;

	request.send_flags |= IBV_SEND_SIGNALED;
	assert_ok(ibv_post_send(id->qp, &request, &refused));
	return take_completion(id->send_cq).status;
}

bool datagram_arrives(struct rdma_cm_id *from, struct ibv_ah_attr route, struct rdma_cm_id *to)
{
	static char room[GRH_SIZE];
	struct ibv_mr *sink = rdma_reg_msgs(to, room, sizeof(room));
	struct ibv_send_wr send = { .opcode = IBV_WR_SEND };
	struct ibv_wc wc;
	bool arrived;

	route.dlid = port_of(to).lid;
	route.port_num = from->port_num;
	send.wr.ud.ah = ibv_create_ah(from->pd, &route);
	send.wr.ud.remote_qpn = to->qp->qp_num;
	send.wr.ud.remote_qkey = RDMA_UDP_QKEY;
	ck_assert(sink && send.wr.ud.ah);
	assert_ok(rdma_post_recv(to, NULL, room, sizeof(room), sink));
	ck_assert_int_eq(carry_out(from, send), IBV_WC_SUCCESS);
	arrived = ibv_poll_cq(to->recv_cq, 1, &wc) == 1;
	assert_ok(ibv_destroy_ah(send.wr.ud.ah));
	assert_ok(rdma_dereg_mr(sink));
	return arrived;
}

struct rdma_cm_id *open_datagram_qp(union address address)
{
	struct rdma_cm_id *id = open_bound(RDMA_PS_UDP, address);

	create_qp(id);
	return id;
}

struct ibv_port_attr port_of(const struct rdma_cm_id *id)
{
	struct ibv_port_attr port = { 0 };

	assert_ok(ibv_query_port(id->verbs, id->port_num, &port));
	return port;
}

bool look_up_route(const char *node, struct ibv_path_record *path)
{
	struct rdma_addrinfo *list;
	bool found;

	assert_ok(rdma_getaddrinfo(node, "7471", &(struct rdma_addrinfo){ 0 }, &list));
	found = list->ai_route;
	if (found)
		*path = ((const struct ibv_path_data *)list->ai_route)->path;
	rdma_freeaddrinfo(list);
	return found;
}
