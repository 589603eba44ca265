// SPDX-License-Identifier: BSD-2-Clause
/* initiator_depth and responder_resources: how many RDMA reads may be outstanding. */
#include <sys/param.h>

#include "suites.h"

static struct rdma_conn_param depths(int initiator_depth, int responder_resources)
{
	return (struct rdma_conn_param){
		.initiator_depth = initiator_depth,
		.responder_resources = responder_resources,
	};
}

static struct rdma_conn_param device_limits(struct rdma_cm_id *id)
{
	struct ibv_device_attr device;

	assert_ok(ibv_query_device(id->verbs, &device));
	return depths(MIN(device.max_qp_init_rd_atom, UINT8_MAX),
		      MIN(device.max_qp_rd_atom, UINT8_MAX));
}

static void assert_mirrors(struct rdma_conn_param seen, struct rdma_conn_param sent)
{
	ck_assert_int_eq(seen.responder_resources, sent.initiator_depth);
	ck_assert_int_eq(seen.initiator_depth, sent.responder_resources);
}

static void assert_qp_depths(struct rdma_cm_id *id, int initiator_depth, int responder_resources)
{
	struct ibv_qp_attr attributes = query_qp(id->qp);

	ck_assert_int_eq(attributes.max_rd_atomic, initiator_depth);
	ck_assert_int_eq(attributes.max_dest_rd_atomic, responder_resources);
}

START_TEST(the_defaults_are_the_device_limits)
{
	struct rdma_conn_param most = depths(RDMA_MAX_INIT_DEPTH, RDMA_MAX_RESP_RES);
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	assert_mirrors(request_parameters(&pair, _i ? &most : NULL), device_limits(pair.client));
	pair_accept(&pair, _i ? &most : NULL);
	pair_close(&pair);
}
END_TEST

START_TEST(a_request_can_be_accepted_with_its_own_parameters)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_conn_param asked = depths(2, 4);
	struct rdma_conn_param seen = request_parameters(&pair, &asked);

	assert_mirrors(seen, asked);
	pair_accept(&pair, &seen);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

START_TEST(depths_above_the_limits_fail_at_the_call)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_conn_param limits = device_limits(pair.client);
	struct rdma_conn_param too_deep = depths(limits.initiator_depth + 1, 1);
	struct rdma_conn_param too_many = depths(1, limits.responder_resources + 1);

	assert_fails(rdma_connect(pair.client, &too_deep), EINVAL);
	assert_fails(rdma_connect(pair.client, &too_many), EINVAL);
	pair_request(&pair, &limits);
	assert_fails(rdma_accept(pair.server, &too_deep), EINVAL);
	assert_fails(rdma_accept(pair.server, &too_many), EINVAL);
	pair_accept(&pair, &limits);
	pair_close(&pair);
}
END_TEST

START_TEST(a_default_accept_grants_what_was_asked)
{
	struct rdma_conn_param most = depths(RDMA_MAX_INIT_DEPTH, RDMA_MAX_RESP_RES);
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_conn_param asked = depths(2, 4);

	pair_request(&pair, &asked);
	pair_accept(&pair, _i ? &most : NULL);
	assert_qp_depths(pair.client, 2, 4);
	assert_qp_depths(pair.server, 4, 2);
	pair_close(&pair);
}
END_TEST

START_TEST(the_acceptors_depths_end_up_in_both_qps)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_conn_param asked = depths(8, 8);
	struct rdma_conn_param granted = depths(2, 4);

	pair_request(&pair, &asked);
	pair_accept(&pair, &granted);
	assert_qp_depths(pair.server, 2, 4);
	assert_qp_depths(pair.client, 4, 2);
	pair_close(&pair);
}
END_TEST

START_TEST(remote_reads_are_allowed_only_with_responder_resources)
{
	const unsigned int remote =
		IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
	unsigned int expected = _i ? remote : IBV_ACCESS_REMOTE_WRITE;
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_conn_param param = depths(_i, _i);

	ck_assert_uint_eq(query_qp(pair.client->qp).qp_access_flags, 0);
	pair_request(&pair, &param);
	pair_accept(&pair, &param);
	ck_assert_uint_eq(query_qp(pair.client->qp).qp_access_flags & remote, expected);
	ck_assert_uint_eq(query_qp(pair.server->qp).qp_access_flags & remote, expected);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_defaults_are_the_device_limits, 0, 2);
	tcase_add_test(tests, a_request_can_be_accepted_with_its_own_parameters);
	tcase_add_test(tests, depths_above_the_limits_fail_at_the_call);
	if (fabric_has(FABRIC_IB_CM)) {
		tcase_add_loop_test(tests, a_default_accept_grants_what_was_asked, 0, 2);
		tcase_add_test(tests, the_acceptors_depths_end_up_in_both_qps);
		tcase_add_loop_test(tests, remote_reads_are_allowed_only_with_responder_resources,
				    0, 2);
	}
}

const struct test_suite depths_suite = {
	.name = "depths",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
