// SPDX-License-Identifier: BSD-2-Clause
/* Unreliable datagram ids, whose "connection" only looks up the server's QP. */
#include "suites.h"

START_TEST(a_new_qp_is_ready_with_the_default_qkey)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);
	struct ibv_qp_attr attributes;

	create_qp(id);
	attributes = query_qp(id->qp);
	ck_assert_int_eq(attributes.qp_state, IBV_QPS_RTS);
	ck_assert_uint_eq(attributes.qkey, RDMA_UDP_QKEY);
	ck_assert_int_eq(attributes.port_num, id->port_num);
	close_id(id);
}
END_TEST

START_TEST(the_client_learns_where_to_send)
{
	struct pair pair = pair_prepare(RDMA_PS_UDP, FAMILY);
	struct rdma_ud_param target;

	pair_request(&pair, NULL);
	ck_assert_int_eq(pair.server->qp_type, IBV_QPT_UD);
	ck_assert_ptr_null(pair.server->route.path_rec);
	assert_ok(rdma_accept(pair.server, NULL));
	target = take_target(pair.client);
	ck_assert_uint_eq(target.qp_num, pair.server->qp->qp_num);
	ck_assert_uint_eq(target.qkey, RDMA_UDP_QKEY);
	assert_datagram_passes(pair.client, &target, pair.server);
	assert_no_event(pair.server->channel);
	pair_close(&pair);
}
END_TEST

START_TEST(a_server_without_a_qp_names_any_number)
{
	struct pair pair = pair_prepare(RDMA_PS_UDP, AF_INET);
	struct rdma_conn_param param = { .qp_num = 0x4321 };

	rdma_destroy_qp(pair.client);
	assert_ok(rdma_connect(pair.client, NULL));
	pair.server = take_request(pair.listener);
	assert_ok(rdma_accept(pair.server, &param));
	ck_assert_uint_eq(take_target(pair.client).qp_num, 0x4321);
	pair_close(&pair);
}
END_TEST

START_TEST(read_depths_are_not_checked)
{
	struct pair pair = pair_prepare(RDMA_PS_UDP, AF_INET);
	struct rdma_conn_param param = { .initiator_depth = 254, .responder_resources = 254 };

	pair_request(&pair, &param);
	pair_accept(&pair, &param);
	pair_close(&pair);
}
END_TEST

START_TEST(a_refusal_is_unreachable_and_spares_the_qp)
{
	struct pair pair = pair_prepare(RDMA_PS_UDP, AF_INET);

	pair_request(&pair, NULL);
	assert_ok(rdma_reject(pair.server, NULL, 0));
	expect_status(pair.client, RDMA_CM_EVENT_UNREACHABLE, DATAGRAM_REJECTED);
	ck_assert_int_eq(query_qp(pair.client->qp).qp_state, IBV_QPS_RTS);
	pair_close(&pair);
}
END_TEST

START_TEST(a_port_with_no_listener_is_unreachable)
{
	struct pair pair = pair_without_listener(RDMA_PS_UDP);

	assert_ok(rdma_connect(pair.client, NULL));
	expect_status(pair.client, RDMA_CM_EVENT_UNREACHABLE, DATAGRAM_NO_LISTENER);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_new_qp_is_ready_with_the_default_qkey);
	add_for_ip_and_gid(tests, the_client_learns_where_to_send);
	tcase_add_test(tests, a_server_without_a_qp_names_any_number);
	tcase_add_test(tests, read_depths_are_not_checked);
	tcase_add_test(tests, a_refusal_is_unreachable_and_spares_the_qp);
	tcase_add_test(tests, a_port_with_no_listener_is_unreachable);
}

const struct test_suite datagram_suite = {
	.name = "datagram",
	.needs = FABRIC_IB_CM,
	.add_tests = add_tests,
};
