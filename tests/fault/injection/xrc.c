// SPDX-License-Identifier: BSD-2-Clause
/*
 * The real kernel's XRC handshake, and failures of XRC's verbs, on faked verbs objects.
 * integration/cm/xrc.c has the rest, on the simulator's devices.
 */
#include <rdma/rdma_verbs.h>

#include "fake_xrc.h"

static const struct ibv_qp_init_attr sending_attr = {
	.cap = { .max_send_wr = QUEUE_DEPTH, .max_send_sge = 1 },
};

/* The difference "failed-create". */
START_TEST(srq_defaults_are_written_back_only_on_success)
{
	static const int steps[] = { VERB_create_comp_channel, VERB_create_cq, VERB_create_srq_ex };
	struct rdma_cm_id *id = xrc_receiver(NULL);
	struct ibv_srq_init_attr_ex attr = {
		.attr.max_wr = XRC_SRQ_SIZE,
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE,
		.srq_type = IBV_SRQT_XRC,
	};

	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		inject_failure(steps[i], 1, ODD_ERROR);
		assert_fails(rdma_create_srq_ex(id, &attr), ODD_ERROR);
		ck_assert_uint_eq(attr.comp_mask, IBV_SRQ_INIT_ATTR_TYPE);
		ck_assert(!attr.pd && !attr.xrcd && !attr.cq && !id->srq && !id->recv_cq);
	}
	assert_ok(rdma_create_srq_ex(id, &attr));
	ck_assert_ptr_eq(attr.pd, id->pd);
	ck_assert_ptr_eq(attr.cq, id->recv_cq);
	ck_assert_ptr_nonnull(attr.xrcd);
	rdma_destroy_ep(id);
}
END_TEST

static int connect_sender(void *id)
{
	struct rdma_conn_param param = {
		.responder_resources = 1,
		.initiator_depth = 2,
		.retry_count = 5,
		.rnr_retry_count = 6,
	};

	return rdma_connect(id, &param);
}

static int disconnect(void *id)
{
	return rdma_disconnect(id);
}

static void assert_aims_at(const struct fake_qp *qp, const struct fake_qp *peer)
{
	ck_assert_str_eq(qp->states, "INIT INIT RTR RTS");
	ck_assert_uint_eq(qp->moves[IBV_QPS_RTR].attr.dest_qp_num, peer->qp.qp_num);
	ck_assert_uint_eq(qp->moves[IBV_QPS_RTS].attr.sq_psn, peer->moves[IBV_QPS_RTR].attr.rq_psn);
}

/* Only the receiver answers reads, and only the sender makes them and retries. */
static void assert_roles(const struct fake_qp *sender, const struct fake_qp *receiver)
{
	const int answering = IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	const int asking = IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;

	ck_assert_int_eq(receiver->moves[IBV_QPS_RTR].mask & answering, answering);
	ck_assert_int_eq(receiver->moves[IBV_QPS_RTS].mask & asking, 0);
	ck_assert_int_eq(sender->moves[IBV_QPS_RTR].mask & answering, 0);
	ck_assert_int_eq(sender->moves[IBV_QPS_RTS].mask & asking, asking);
	ck_assert(receiver->moves[IBV_QPS_INIT].attr.qp_access_flags & IBV_ACCESS_REMOTE_READ);
	ck_assert_uint_eq(receiver->moves[IBV_QPS_RTR].attr.max_dest_rd_atomic, 2);
	ck_assert_uint_eq(sender->moves[IBV_QPS_RTS].attr.max_rd_atomic, 2);
	ck_assert_uint_eq(sender->moves[IBV_QPS_RTS].attr.retry_cnt, 5);
}

START_TEST(endpoints_connect_and_disconnect)
{
	const __be32 srq_number = htobe32(0x123456);
	struct rdma_conn_param reply = {
		.private_data = &srq_number,
		.private_data_len = sizeof(srq_number),
		.responder_resources = RDMA_MAX_RESP_RES,
	};
	struct ibv_qp_init_attr listener_attr = { 0 }, sender_attr = sending_attr;
	struct rdma_cm_id *listener = xrc_receiver(&listener_attr);
	struct rdma_cm_id *sender = xrc_sender(listener, &sender_attr);
	struct rdma_cm_id *receiver;
	struct rdma_conn_param request;
	struct background sending;

	assert_ok(rdma_listen(listener, 1));
	background_start(&sending, connect_sender, sender);
	assert_ok(rdma_get_request(listener, &receiver));
	request = receiver->event->param.conn;
	assert_ok(rdma_accept(receiver, &reply));
	assert_ok(background_finish(&sending));

	ck_assert_int_eq(receiver->qp->qp_type, IBV_QPT_XRC_RECV);
	ck_assert_uint_eq(request.qp_num, sender->qp->qp_num);
	ck_assert_uint_eq(request.responder_resources, 2);
	ck_assert(!request.initiator_depth && !request.retry_count && !request.rnr_retry_count);
	ck_assert_int_eq(sender->event->event, RDMA_CM_EVENT_ESTABLISHED);
	ck_assert_mem_eq(sender->event->param.conn.private_data, &srq_number, sizeof(srq_number));
	assert_aims_at(fake_qp_of(sender), fake_qp_of(receiver));
	assert_aims_at(fake_qp_of(receiver), fake_qp_of(sender));
	assert_roles(fake_qp_of(sender), fake_qp_of(receiver));

	background_start(&sending, disconnect, sender);
	require(is_readable(receiver->channel->fd, WAIT_LIMIT_MS), "the receiver is not told");
	assert_ok(rdma_disconnect(receiver));
	assert_ok(background_finish(&sending));
	ck_assert_int_eq(sender->event->event, RDMA_CM_EVENT_DISCONNECTED);
	ck_assert_str_eq(fake_qp_of(sender)->states, "INIT INIT RTR RTS ERR");
	ck_assert_str_eq(fake_qp_of(receiver)->states, "INIT INIT RTR RTS ERR");
	rdma_destroy_ep(sender);
	rdma_destroy_ep(receiver);
	rdma_destroy_ep(listener);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_injection_fixture(tests);
	tcase_add_checked_fixture(tests, fake_xrc, NULL);
	tcase_add_test(tests, srq_defaults_are_written_back_only_on_success);
	tcase_add_test(tests, endpoints_connect_and_disconnect);
}

const struct test_suite xrc_suite = { "xrc", FABRIC_IB_CM, add_tests, false };
