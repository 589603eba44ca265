// SPDX-License-Identifier: BSD-2-Clause
/* Verbs that fail. */
#include <rdma/rdma_verbs.h>

#include "suites.h"

/* Also the difference "failed-create". */
START_TEST(whichever_verb_fails_a_new_qp_keeps_its_errno_and_changes_nothing)
{
	struct rdma_cm_id *id = open_on_device(_i ? RDMA_PS_UDP : RDMA_PS_TCP);
	const struct ibv_qp_init_attr_ex original = {
		.cap = qp_attributes(id->qp_type).cap,
		.qp_type = id->qp_type,
	};
	const unsigned int earlier = count_calls(ANY_VERB);
	struct ibv_qp_init_attr_ex attr = original;
	unsigned int verbs;

	assert_ok(rdma_create_qp_ex(id, &attr));
	verbs = count_calls(ANY_VERB) - earlier;
	ck_assert_uint_ge(verbs, 6);
	rdma_destroy_qp(id);

	attr = original;
	for (unsigned int nth = 1; nth <= verbs; nth++) {
		inject_failure(ANY_VERB, nth, ODD_ERROR);
		assert_fails(rdma_create_qp_ex(id, &attr), ODD_ERROR);
		ck_assert(!attr.send_cq && !attr.recv_cq && !attr.pd && !attr.comp_mask);
		ck_assert(!id->qp && !id->send_cq && !id->recv_cq);
		ck_assert(!id->send_cq_channel && !id->recv_cq_channel);
	}
	assert_ok(rdma_create_qp_ex(id, &attr));
	close_id(id);
}
END_TEST

START_TEST(a_failed_srq_keeps_its_errno)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = QUEUE_DEPTH, .max_sge = 1 } };
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);

	inject_failure(VERB_create_srq, 1, ODD_ERROR);
	assert_fails(rdma_create_srq(id, NULL, &attr), ODD_ERROR);
	ck_assert_ptr_null(id->srq);
	assert_ok(rdma_create_srq(id, NULL, &attr));
	close_id(id);
}
END_TEST

static int fail_with_minus_one(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	(void)qp;
	(void)attr;
	(void)mask;
	errno = ODD_ERROR;
	return -1;
}

static struct ibv_qp *fail_without_errno(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	(void)pd;
	(void)attr;
	errno = 0;
	return NULL;
}

static struct ibv_comp_channel *fail_to_create_channel(struct ibv_context *context)
{
	(void)context;
	return NULL;
}

START_TEST(a_provider_that_breaks_the_conventions_still_gives_an_errno)
{
	struct ibv_qp_init_attr attr = qp_attributes(IBV_QPT_RC);
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);

	injected_verbs.modify_qp = fail_with_minus_one;
	assert_fails(rdma_create_qp(id, NULL, &attr), ODD_ERROR);
	injected_verbs.create_qp = fail_without_errno;
	assert_fails(rdma_create_qp(id, NULL, &attr), EIO);
	injected_verbs.create_comp_channel = fail_to_create_channel;
	assert_fails((errno = EBUSY, rdma_create_qp(id, NULL, &attr)), EIO);
	close_id(id);
}
END_TEST

START_TEST(a_failed_transition_ends_accept_and_disconnect_before_their_commands)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	pair_request(&pair, NULL);
	inject_failure(VERB_modify_qp, 1, ODD_ERROR);
	assert_fails(rdma_accept(pair.server, NULL), ODD_ERROR);
	ck_assert_uint_eq(count_calls(UCMA_CMD_ACCEPT), 0);
	pair_accept(&pair, NULL);

	inject_failure(VERB_modify_qp, 1, ODD_ERROR);
	assert_fails(rdma_disconnect(pair.client), ODD_ERROR);
	ck_assert_uint_eq(count_calls(UCMA_CMD_DISCONNECT), 0);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

START_TEST(a_connection_takes_35_commands_and_transitions)
{
	struct rdma_cm_id *listener =
		open_listener(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET));
	struct pair pair = { .listener = listener };

	inject_reset();
	pair.client = open_client(listener);
	create_qp(pair.client);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	pair_disconnect(&pair);
	pair.listener = NULL;
	pair_close(&pair);
	ck_assert_uint_eq(count_calls(VERB_modify_qp), 8);
	ck_assert_uint_eq(count_calls(ANY_COMMAND), 27);
	close_id(listener);
}
END_TEST

/* The move to RTR usually brings the rights, but it cannot start from RESET. */
START_TEST(a_qp_that_the_program_has_reset_or_altered_gets_its_rights)
{
	struct ibv_qp_attr attr = { .qp_state = _i ? IBV_QPS_INIT : IBV_QPS_RESET };
	const int mask = IBV_QP_STATE | (_i ? IBV_QP_ACCESS_FLAGS : 0);
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	pair_request(&pair, NULL);
	assert_ok(ibv_modify_qp(pair.client->qp, &attr, mask));
	assert_ok(ibv_modify_qp(pair.server->qp, &attr, mask));
	pair_accept(&pair, NULL);
	ck_assert(query_qp(pair.client->qp).qp_access_flags & IBV_ACCESS_REMOTE_WRITE);
	ck_assert(query_qp(pair.server->qp).qp_access_flags & IBV_ACCESS_REMOTE_WRITE);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_injection_fixture(tests);
	tcase_add_test(tests, a_connection_takes_35_commands_and_transitions);
	tcase_add_loop_test(tests, a_qp_that_the_program_has_reset_or_altered_gets_its_rights, 0,
			    2);
	tcase_add_loop_test(
		tests, whichever_verb_fails_a_new_qp_keeps_its_errno_and_changes_nothing, 0, 2);
	tcase_add_test(tests, a_failed_srq_keeps_its_errno);
	tcase_add_test(tests, a_provider_that_breaks_the_conventions_still_gives_an_errno);
	tcase_add_test(tests, a_failed_transition_ends_accept_and_disconnect_before_their_commands);
}

const struct test_suite verbs_suite = { "verbs", FABRIC_IB_CM, add_tests, false };
