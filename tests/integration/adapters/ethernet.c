// SPDX-License-Identifier: BSD-2-Clause
/* Traits of RoCE and iWARP adapters, which the interposer adds to the software devices. */
#include "helpers.h"
#include "injection.h"

static int refuse_pkey_in_rtr(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	if (attr->qp_state == IBV_QPS_RTR && (mask & IBV_QP_PKEY_INDEX))
		return EINVAL;
	return real_verbs.modify_qp(qp, attr, mask);
}

START_TEST(no_pkey_is_set_on_the_way_to_rtr)
{
	injected_verbs.modify_qp = refuse_pkey_in_rtr;
	assert_pair_works(pair_prepare(RDMA_PS_TCP, AF_INET));
	ck_assert_uint_eq(count_successes(VERB_modify_qp), 6);
}
END_TEST

static void add_roce_tests(TCase *tests)
{
	tcase_add_test(tests, no_pkey_is_set_on_the_way_to_rtr);
}

const struct test_suite roce_suite = { "roce", FABRIC_ROCE, add_roce_tests, true };

/* cxgb4 refuses SQD once the connection has ended or failed, and irdma can too. */
START_TEST(a_disconnect_succeeds_if_the_qp_has_left_rts)
{
	struct pair pair = pair_connect(AF_INET);

	inject_failure(VERB_modify_qp, 1, EINVAL);
	assert_ok(rdma_disconnect(pair.client));
	expect_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
	inject_failure(VERB_modify_qp, 1, EINVAL);
	assert_ok(rdma_disconnect(pair.server));
	ck_assert(!failure_is_pending());
	expect_event(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	pair_close(&pair);
}
END_TEST

static void add_iwarp_tests(TCase *tests)
{
	tcase_add_test(tests, a_disconnect_succeeds_if_the_qp_has_left_rts);
}

const struct test_suite iwarp_suite = { "iwarp", FABRIC_IWARP, add_iwarp_tests, true };
