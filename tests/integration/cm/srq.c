// SPDX-License-Identifier: BSD-2-Clause
/* Shared receive queues. */
#include <rdma/rdma_verbs.h>

#include "suites.h"

static const struct ibv_srq_attr srq_size = { .max_wr = QUEUE_DEPTH, .max_sge = 1 };

static int create_srq(struct rdma_cm_id *id, struct ibv_pd *pd)
{
	struct ibv_srq_init_attr attributes = { .attr = srq_size };

	return rdma_create_srq(id, pd, &attributes);
}

START_TEST(a_basic_srq_has_the_default_pd_and_no_cq)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_srq *first;

	assert_ok(create_srq(id, NULL));
	first = id->srq;
	ck_assert_ptr_eq(first->pd, id->pd);
	ck_assert_ptr_null(id->recv_cq);
	assert_fails(create_srq(id, NULL), EINVAL);
	ck_assert_ptr_eq(id->srq, first);
	rdma_destroy_srq(id);
	ck_assert_ptr_null(id->srq);
	assert_ok(create_srq(id, NULL));
	close_id(id);
}
END_TEST

START_TEST(an_srq_can_use_the_applications_pd)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_pd *pd = ibv_alloc_pd(id->verbs);

	assert_ok(create_srq(id, pd));
	ck_assert_ptr_eq(id->srq->pd, pd);
	close_id(id);
	assert_ok(ibv_dealloc_pd(pd));
}
END_TEST

START_TEST(the_extended_call_needs_a_type_and_reports_its_defaults)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_srq_init_attr_ex attributes = { .attr = srq_size, .srq_type = IBV_SRQT_BASIC };

	assert_fails(rdma_create_srq_ex(id, &attributes), EINVAL);
	attributes.comp_mask = IBV_SRQ_INIT_ATTR_TYPE;
	assert_ok(rdma_create_srq_ex(id, &attributes));
	ck_assert(attributes.comp_mask & IBV_SRQ_INIT_ATTR_PD);
	ck_assert_ptr_eq(attributes.pd, id->pd);
	close_id(id);
}
END_TEST

START_TEST(a_verbs_failure_keeps_its_errno)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_srq_init_attr attributes = { .attr = { .max_wr = 1, .max_sge = 10000 } };

	assert_fails(rdma_create_srq(id, NULL, &attributes), EINVAL);
	ck_assert_ptr_null(id->srq);
	close_id(id);
}
END_TEST

START_TEST(the_ids_srq_serves_its_qp)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_cm_id *client = pair.client;
	char buffer[8] = "";
	struct ibv_mr *mr;

	rdma_destroy_qp(client);
	assert_ok(create_srq(client, NULL));
	create_qp(client);
	ck_assert_ptr_eq(client->qp->srq, client->srq);
	ck_assert_int_eq(request_parameters(&pair, NULL).srq, fabric_has(FABRIC_IB_CM));
	pair_accept(&pair, NULL);
	assert_message_passes(client, pair.server);

	mr = rdma_reg_msgs(client, buffer, sizeof(buffer));
	assert_ok(rdma_post_recv(client, buffer, buffer, sizeof(buffer), mr));
	assert_ok(rdma_post_send(pair.server, NULL, buffer, sizeof(buffer), mr, 0));
	ck_assert_uint_eq(take_completion(client->recv_cq).wr_id, (uintptr_t)buffer);
	ck_assert_int_eq(take_completion(pair.server->send_cq).status, IBV_WC_SUCCESS);
	assert_ok(rdma_dereg_mr(mr));
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_basic_srq_has_the_default_pd_and_no_cq);
	tcase_add_test(tests, an_srq_can_use_the_applications_pd);
	tcase_add_test(tests, the_extended_call_needs_a_type_and_reports_its_defaults);
	tcase_add_test(tests, a_verbs_failure_keeps_its_errno);
	tcase_add_test(tests, the_ids_srq_serves_its_qp);
}

const struct test_suite srq_suite = {
	.name = "srq",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
