// SPDX-License-Identifier: BSD-2-Clause
/* rdma_create_qp and rdma_destroy_qp, with the CQs that they make. */
#include "suites.h"

static void assert_made_for(struct rdma_cm_id *id, struct ibv_cq *cq,
			    struct ibv_comp_channel *channel)
{
	require(cq && channel, "the id has no CQ or no channel");
	ck_assert_ptr_eq(cq->channel, channel);
	ck_assert_ptr_eq(cq->cq_context, id);
	ck_assert_int_ge(cq->cqe, QUEUE_DEPTH);
}

static void assert_no_queues(struct rdma_cm_id *id)
{
	ck_assert(!id->qp && !id->send_cq && !id->recv_cq);
	ck_assert(!id->send_cq_channel && !id->recv_cq_channel);
}

START_TEST(missing_cqs_are_made_reported_and_destroyed)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	int descriptors = count_descriptors("");

	attributes.qp_context = &attributes;
	assert_ok(rdma_create_qp(id, NULL, &attributes));
	assert_made_for(id, id->send_cq, id->send_cq_channel);
	assert_made_for(id, id->recv_cq, id->recv_cq_channel);
	ck_assert_ptr_ne(id->send_cq, id->recv_cq);
	ck_assert(id->qp->send_cq == id->send_cq && attributes.send_cq == id->send_cq);
	ck_assert(id->qp->recv_cq == id->recv_cq && attributes.recv_cq == id->recv_cq);
	ck_assert_ptr_eq(id->qp->pd, id->pd);
	ck_assert_ptr_eq(id->qp->qp_context, &attributes);
	ck_assert_int_eq(id->qp->state, IBV_QPS_INIT);

	rdma_destroy_qp(id);
	assert_no_queues(id);
	ck_assert_int_eq(count_descriptors(""), descriptors);
	create_qp(id);
	close_id(id);
}
END_TEST

START_TEST(the_granted_capabilities_are_written_back)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_qp_init_attr asked = qp_attributes(IBV_QPT_RC);
	struct ibv_qp_init_attr direct;
	struct ibv_qp *qp;

	/* Drivers round this queue depth up. */
	asked.cap.max_send_wr = 5;
	direct = asked;
	assert_ok(rdma_create_qp(id, NULL, &asked));
	direct.send_cq = id->send_cq;
	direct.recv_cq = id->recv_cq;
	qp = ibv_create_qp(id->pd, &direct);
	ck_assert_ptr_nonnull(qp);
	ck_assert_mem_eq(&asked.cap, &direct.cap, sizeof(direct.cap));
	assert_ok(ibv_destroy_qp(qp));
	close_id(id);
}
END_TEST

START_TEST(the_applications_pd_and_cq_stay_its_own)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	struct ibv_pd *pd = ibv_alloc_pd(id->verbs);
	struct ibv_cq *cq = create_cq(id);

	attributes.send_cq = attributes.recv_cq = cq;
	assert_ok(rdma_create_qp(id, pd, &attributes));
	ck_assert(id->pd == pd && id->qp->pd == pd);
	ck_assert(!id->send_cq && !id->recv_cq);
	close_id(id);
	assert_ok(ibv_destroy_cq(cq));
	assert_ok(ibv_dealloc_pd(pd));
}
END_TEST

START_TEST(a_cq_made_for_one_direction_is_destroyed)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	struct ibv_cq *cq = create_cq(id);
	int descriptors = count_descriptors("");

	*(_i ? &attributes.send_cq : &attributes.recv_cq) = cq;
	assert_ok(rdma_create_qp(id, NULL, &attributes));
	ck_assert_ptr_null(_i ? id->send_cq : id->recv_cq);
	ck_assert_ptr_nonnull(_i ? id->recv_cq : id->send_cq);
	rdma_destroy_qp(id);
	assert_no_queues(id);
	ck_assert_int_eq(count_descriptors(""), descriptors);
	assert_ok(ibv_destroy_cq(cq));
	close_id(id);
}
END_TEST

START_TEST(one_cq_in_both_fields_of_the_id_is_destroyed_once)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	int descriptors = count_descriptors("");
	struct ibv_comp_channel *channel = ibv_create_comp_channel(id->verbs);
	struct ibv_cq *cq = ibv_create_cq(id->verbs, QUEUE_DEPTH, id, channel, 0);

	ck_assert_ptr_nonnull(cq);
	id->send_cq_channel = id->recv_cq_channel = channel;
	id->send_cq = id->recv_cq = attributes.send_cq = attributes.recv_cq = cq;
	assert_ok(rdma_create_qp(id, NULL, &attributes));
	rdma_destroy_qp(id);
	assert_no_queues(id);
	ck_assert_int_eq(count_descriptors(""), descriptors);
	close_id(id);
}
END_TEST

START_TEST(a_second_qp_is_refused)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	struct ibv_qp *first;

	create_qp(id);
	first = id->qp;
	assert_fails(rdma_create_qp(id, NULL, &attributes), EINVAL);
	ck_assert_ptr_eq(id->qp, first);
	ck_assert_ptr_eq(id->send_cq, first->send_cq);
	close_id(id);
}
END_TEST

START_TEST(a_pd_of_another_device_is_refused)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct rdma_cm_id *other = open_bound(RDMA_PS_TCP, fabric_address(OTHER_DEVICE, AF_INET));
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);

	assert_fails(rdma_create_qp(id, other->pd, &attributes), EINVAL);
	assert_no_queues(id);
	assert_on_device(id, FIRST_DEVICE);
	close_id(id);
	close_id(other);
}
END_TEST

START_TEST(a_verbs_failure_keeps_its_errno_and_leaks_nothing)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_qp_init_attr too_wide = qp_attributes(IBV_QPT_RC);
	struct ibv_qp_init_attr too_deep = qp_attributes(IBV_QPT_RC);
	int descriptors = count_descriptors("");

	too_wide.cap.max_send_sge = 10000;
	assert_fails(rdma_create_qp(id, NULL, &too_wide), EINVAL);
	assert_no_queues(id);
	too_deep.cap.max_send_wr = INT32_MAX;
	assert_fails(rdma_create_qp(id, NULL, &too_deep), EINVAL);
	assert_no_queues(id);
	ck_assert_int_eq(count_descriptors(""), descriptors);

	/* No pointer to a destroyed CQ is left in the attributes. */
	too_wide.cap.max_send_sge = 1;
	assert_ok(rdma_create_qp(id, NULL, &too_wide));
	close_id(id);
}
END_TEST

START_TEST(the_extended_call_defaults_the_pd_and_cqs)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct ibv_qp_init_attr_ex attributes = {
		.cap = qp_attributes(IBV_QPT_RC).cap,
		.qp_type = IBV_QPT_RC,
	};

	rdma_destroy_qp(pair.client);
	assert_ok(rdma_create_qp_ex(pair.client, &attributes));
	ck_assert_ptr_eq(pair.client->qp->pd, pair.client->pd);
	ck_assert_ptr_eq(attributes.send_cq, pair.client->send_cq);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

START_TEST(destroying_an_id_leaves_its_qp_alone)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct rdma_event_channel *channel = id->channel;
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	struct ibv_qp *qp;

	attributes.send_cq = attributes.recv_cq = create_cq(id);
	assert_ok(rdma_create_qp(id, NULL, &attributes));
	qp = id->qp;
	assert_ok(rdma_destroy_id(id));
	ck_assert_uint_ge(query_qp(qp).cap.max_send_wr, QUEUE_DEPTH);
	assert_ok(ibv_destroy_qp(qp));
	assert_ok(ibv_destroy_cq(attributes.send_cq));
	rdma_destroy_event_channel(channel);
}
END_TEST

/* Each of these queues takes one page, and Soft-iWARP's provider refuses the 145th. */
START_TEST(queues_get_past_the_offset_that_soft_iwarp_refuses)
{
	struct rdma_cm_id *ids[40];

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++) {
		ids[i] = open_on_device(RDMA_PS_TCP);
		create_qp(ids[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		close_id(ids[i]);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, missing_cqs_are_made_reported_and_destroyed);
	tcase_add_test(tests, the_granted_capabilities_are_written_back);
	tcase_add_test(tests, the_applications_pd_and_cq_stay_its_own);
	tcase_add_loop_test(tests, a_cq_made_for_one_direction_is_destroyed, 0, 2);
	tcase_add_test(tests, one_cq_in_both_fields_of_the_id_is_destroyed_once);
	tcase_add_test(tests, a_second_qp_is_refused);
	tcase_add_test(tests, a_pd_of_another_device_is_refused);
	tcase_add_test(tests, a_verbs_failure_keeps_its_errno_and_leaks_nothing);
	tcase_add_test(tests, the_extended_call_defaults_the_pd_and_cqs);
	tcase_add_test(tests, destroying_an_id_leaves_its_qp_alone);
	if (fabric_has(FABRIC_IWARP))
		tcase_add_test(tests, queues_get_past_the_offset_that_soft_iwarp_refuses);
}

const struct test_suite qp_suite = {
	.name = "qp",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
