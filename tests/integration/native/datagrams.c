// SPDX-License-Identifier: BSD-2-Clause
#include "datagrams.h"

#include <rdma/rdma_verbs.h>
#include <stdlib.h>
#include <unistd.h>

#define QKEY_DROPS "/sys/devices/memib/counters/qkey_drops"
#define MESSAGE	   "a datagram"

struct end {
	struct ibv_qp *qp;
	/* If set, rdma_post_ud_send() does the sending. */
	struct rdma_cm_id *id;
	/* If set, a datagram under this qkey goes first. */
	uint32_t wrong_qkey;

	struct ibv_mr *mr;
	struct ibv_ah *ah;
	struct {
		struct ibv_grh grh;
		char received[sizeof(MESSAGE)];
		char sent[sizeof(MESSAGE)];
	} memory;
};

static long qkey_drops(const struct end *at)
{
	struct ibv_port_attr port = { 0 };
	char text[32];

	if (on_simulator()) {
		assert_ok(ibv_query_port(at->qp->context, query_qp(at->qp).port_num, &port));
		return port.qkey_viol_cntr;
	}
	require(read_text_file(QKEY_DROPS, text, sizeof(text)), "cannot read " QKEY_DROPS);
	return strtol(text, NULL, 10);
}

static void open_end(struct end *end)
{
	struct ibv_sge sge = {
		.addr = (uintptr_t)&end->memory,
		.length = sizeof(end->memory.grh) + sizeof(end->memory.received),
	};
	struct ibv_recv_wr receive = { .sg_list = &sge, .num_sge = 1 }, *bad;

	memcpy(end->memory.sent, MESSAGE, sizeof(MESSAGE));
	end->mr =
		ibv_reg_mr(end->qp->pd, &end->memory, sizeof(end->memory), IBV_ACCESS_LOCAL_WRITE);
	require(end->mr, "ibv_reg_mr: %s", strerror(errno));
	sge.lkey = end->mr->lkey;
	assert_ok(ibv_post_recv(end->qp, &receive, &bad));
}

static void close_end(struct end *end)
{
	assert_ok(ibv_destroy_ah(end->ah));
	assert_ok(ibv_dereg_mr(end->mr));
}

static void post(struct end *from, uint32_t qp_num, uint32_t qkey)
{
	struct ibv_sge sge = { (uintptr_t)from->memory.sent, sizeof(MESSAGE), from->mr->lkey };
	struct ibv_send_wr *bad;
	struct ibv_send_wr send = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
		.wr.ud = { .ah = from->ah, .remote_qpn = qp_num, .remote_qkey = qkey },
	};

	if (from->id)
		assert_ok(rdma_post_ud_send(from->id, NULL, from->memory.sent, sizeof(MESSAGE),
					    from->mr, 0, from->ah, qp_num));
	else
		assert_ok(ibv_post_send(from->qp, &send, &bad));
	ck_assert_int_eq(take_completion(from->qp->send_cq).status, IBV_WC_SUCCESS);
}

static void assert_dropped(struct end *from, struct end *to)
{
	long before = qkey_drops(to);
	struct ibv_wc completion;

	post(from, to->qp->qp_num, from->wrong_qkey);
	for (int waited_ms = 0; qkey_drops(to) == before; waited_ms++) {
		require(waited_ms < WAIT_LIMIT_MS, "the fabric dropped nothing");
		require(!ibv_poll_cq(to->qp->recv_cq, 1, &completion), "the datagram arrived");
		usleep(1000);
	}
	ck_assert_int_eq(qkey_drops(to), before + 1);
	ck_assert_int_eq(ibv_poll_cq(to->qp->recv_cq, 1, &completion), 0);
}

static struct ibv_wc deliver(struct end *from, struct end *to, uint32_t qkey)
{
	struct ibv_wc completion;

	require(from->ah, "no address handle: %s", strerror(errno));
	if (from->wrong_qkey)
		assert_dropped(from, to);
	post(from, to->qp->qp_num, qkey);
	completion = take_completion(to->qp->recv_cq);
	ck_assert_int_eq(completion.status, IBV_WC_SUCCESS);
	ck_assert_uint_eq(completion.src_qp, from->qp->qp_num);
	ck_assert_str_eq(to->memory.received, MESSAGE);
	return completion;
}

static void exchange(struct end client, struct end server, struct rdma_ud_param service)
{
	struct ibv_wc arrival;

	ck_assert_uint_eq(service.qp_num, server.qp->qp_num);
	open_end(&client);
	open_end(&server);
	client.ah = ibv_create_ah(client.qp->pd, &service.ah_attr);
	arrival = deliver(&client, &server, service.qkey);
	server.ah = ibv_create_ah_from_wc(server.qp->pd, &arrival, &server.memory.grh,
					  query_qp(server.qp).port_num);
	deliver(&server, &client, service.qkey);
	close_end(&client);
	close_end(&server);
}

void assert_qps_exchange(struct ibv_qp *client, struct ibv_qp *server, struct rdma_ud_param service)
{
	exchange((struct end){ .qp = client }, (struct end){ .qp = server }, service);
}

void assert_datagrams_flow(const struct pair *pair, struct rdma_ud_param service)
{
	assert_qps_exchange(pair->client->qp, pair->server->qp, service);
	exchange((struct end){ .qp = pair->client->qp, .id = pair->client },
		 (struct end){ .qp = pair->server->qp, .id = pair->server }, service);
}

void assert_qkey_is_dropped(const struct pair *pair, struct rdma_ud_param service, uint32_t qkey)
{
	exchange((struct end){ .qp = pair->client->qp, .wrong_qkey = qkey },
		 (struct end){ .qp = pair->server->qp, .wrong_qkey = qkey }, service);
}
