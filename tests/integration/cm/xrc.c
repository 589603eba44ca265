// SPDX-License-Identifier: BSD-2-Clause
/* XRC ids with their queues and their traffic. Only the simulator's devices have XRC. */
#include <fcntl.h>
#include <rdma/rdma_verbs.h>

#include "suites.h"
#include "xrc_endpoints.h"

static const struct ibv_qp_init_attr sending_attr = {
	.cap = { .max_send_wr = QUEUE_DEPTH, .max_send_sge = 1 },
};

START_TEST(an_srq_gets_a_receive_cq_of_its_own_size)
{
	struct rdma_cm_id *id = xrc_receiver(NULL);

	create_xrc_srq(id);
	ck_assert_ptr_eq(id->srq->pd, id->pd);
	ck_assert_int_ge(id->recv_cq->cqe, XRC_SRQ_SIZE);
	ck_assert_ptr_eq(id->recv_cq->cq_context, id);
	ck_assert_ptr_nonnull(id->recv_cq_channel);
	ck_assert_ptr_eq(id->recv_cq->channel, id->recv_cq_channel);
	ck_assert_ptr_null(id->send_cq);
	rdma_destroy_srq(id);
	ck_assert_ptr_null(id->recv_cq);
	rdma_destroy_ep(id);
}
END_TEST

START_TEST(the_cq_stays_until_both_the_qp_and_the_srq_are_gone)
{
	void (*const destroy[])(struct rdma_cm_id *) = { rdma_destroy_qp, rdma_destroy_srq };
	struct rdma_cm_id *id = xrc_receiver(NULL);
	int channel;

	create_xrc_srq(id);
	create_xrc_receiving_qp(id);
	channel = id->recv_cq_channel->fd;
	destroy[_i](id);
	ck_assert_ptr_nonnull(id->recv_cq);
	ck_assert_int_ge(fcntl(channel, F_GETFD), 0);
	destroy[!_i](id);
	ck_assert_ptr_null(id->recv_cq);
	assert_fails(fcntl(channel, F_GETFD), EBADF);
	rdma_destroy_ep(id);
}
END_TEST

START_TEST(a_domain_and_a_cq_of_the_application_are_used_and_left_alone)
{
	struct ibv_xrcd_init_attr private = { IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1,
					      O_CREAT };
	struct rdma_cm_id *id = xrc_receiver(NULL);
	struct ibv_xrcd *domain = ibv_open_xrcd(id->verbs, &private);
	struct ibv_cq *cq = create_cq(id);
	struct ibv_srq_init_attr_ex srq = {
		.attr.max_wr = XRC_SRQ_SIZE,
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.xrcd = domain,
		.cq = cq,
	};
	struct ibv_qp_init_attr_ex qp = {
		.qp_type = IBV_QPT_XRC_RECV,
		.comp_mask = IBV_QP_INIT_ATTR_XRCD,
		.xrcd = domain,
	};

	assert_ok(rdma_create_srq_ex(id, &srq));
	ck_assert_int_eq(ibv_destroy_cq(cq), EBUSY);
	ck_assert_int_eq(ibv_close_xrcd(domain), EBUSY);
	assert_ok(rdma_create_qp_ex(id, &qp));
	ck_assert_ptr_null(id->recv_cq);
	rdma_destroy_srq(id);
	ck_assert_int_eq(ibv_close_xrcd(domain), EBUSY);
	rdma_destroy_ep(id);
	assert_ok(ibv_destroy_cq(cq));
	assert_ok(ibv_close_xrcd(domain));
}
END_TEST

/* The difference "send-cq-leak". */
START_TEST(a_sender_has_only_a_send_cq_which_goes_with_its_qp)
{
	struct ibv_qp_init_attr attr = sending_attr;
	struct rdma_cm_id *receiver = xrc_receiver(NULL);
	struct rdma_cm_id *id = xrc_sender(receiver, &attr);
	const int channel = id->send_cq_channel->fd;

	ck_assert_int_eq(attr.qp_type, IBV_QPT_XRC_SEND);
	ck_assert_ptr_eq(id->qp->send_cq, id->send_cq);
	ck_assert_ptr_null(id->recv_cq);
	rdma_destroy_qp(id);
	assert_fails(fcntl(channel, F_GETFD), EBADF);
	rdma_destroy_ep(id);
	rdma_destroy_ep(receiver);
}
END_TEST

static void assert_reaches_srq(struct rdma_cm_id *sender, struct rdma_cm_id *owner,
			       const struct rdma_cm_id *receiver)
{
	char sent[] = "through XRC", got[sizeof(sent)] = "";
	struct ibv_mr *mr = rdma_reg_msgs(owner, got, sizeof(got));
	struct ibv_sge sge = { (uintptr_t)sent, sizeof(sent), 0 };
	struct ibv_send_wr wr = { .sg_list = &sge,
				  .num_sge = 1,
				  .opcode = IBV_WR_SEND,
				  .send_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE };
	struct ibv_send_wr *bad;
	struct ibv_wc wc;

	assert_ok(ibv_get_srq_num(owner->srq, &wr.qp_type.xrc.remote_srqn));
	assert_ok(rdma_post_recv(owner, NULL, got, sizeof(got), mr));
	assert_ok(ibv_post_send(sender->qp, &wr, &bad));
	ck_assert_int_eq(rdma_get_send_comp(sender, &wc), 1);
	ck_assert_int_eq(wc.status, IBV_WC_SUCCESS);
	ck_assert_int_eq(rdma_get_recv_comp(owner, &wc), 1);
	ck_assert_uint_eq(wc.qp_num, receiver->qp->qp_num);
	ck_assert_str_eq(got, sent);
	assert_ok(rdma_dereg_mr(mr));
}

static int connect_sender(void *id)
{
	return rdma_connect(id, &(struct rdma_conn_param){ .responder_resources = 1,
							   .initiator_depth = 2,
							   .retry_count = 5,
							   .rnr_retry_count = 6 });
}

/* The values are those that fault/injection/xrc.c sees on the real kernel. */
START_TEST(one_connection_reaches_every_srq_of_the_device)
{
	struct ibv_qp_init_attr listener_attr = { 0 }, sender_attr = sending_attr, init;
	struct rdma_cm_id *listener = xrc_receiver(&listener_attr);
	struct rdma_cm_id *sender = xrc_sender(listener, &sender_attr);
	struct rdma_cm_id *other = xrc_receiver(NULL);
	struct rdma_conn_param request;
	struct rdma_cm_id *receiver;
	struct background sending;
	struct ibv_qp_attr attr;

	assert_ok(rdma_listen(listener, 1));
	background_start(&sending, connect_sender, sender);
	assert_ok(rdma_get_request(listener, &receiver));
	request = receiver->event->param.conn;
	assert_ok(rdma_accept(receiver, NULL));
	assert_ok(background_finish(&sending));
	ck_assert_int_eq(receiver->qp->qp_type, IBV_QPT_XRC_RECV);
	ck_assert_uint_eq(request.responder_resources, 2);
	ck_assert(!request.initiator_depth && !request.retry_count && !request.rnr_retry_count);
	assert_ok(ibv_query_qp(sender->qp, &attr, IBV_QP_RETRY_CNT, &init));
	ck_assert(attr.retry_cnt == 5 && attr.max_rd_atomic == 2);

	create_xrc_srq(receiver);
	create_xrc_srq(other);
	assert_reaches_srq(sender, receiver, receiver);
	assert_reaches_srq(sender, other, receiver);
	rdma_destroy_ep(other);
	rdma_destroy_ep(sender);
	rdma_destroy_ep(receiver);
	rdma_destroy_ep(listener);
}
END_TEST

static void add_tests(TCase *tests)
{
	if (!on_simulator())
		return;
	tcase_add_test(tests, an_srq_gets_a_receive_cq_of_its_own_size);
	tcase_add_loop_test(tests, the_cq_stays_until_both_the_qp_and_the_srq_are_gone, 0, 2);
	tcase_add_test(tests, a_domain_and_a_cq_of_the_application_are_used_and_left_alone);
	tcase_add_test(tests, a_sender_has_only_a_send_cq_which_goes_with_its_qp);
	tcase_add_test(tests, one_connection_reaches_every_srq_of_the_device);
}

const struct test_suite xrc_suite = {
	.name = "xrc",
	.needs = FABRIC_IB_CM,
	.add_tests = add_tests,
};
