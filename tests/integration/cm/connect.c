// SPDX-License-Identifier: BSD-2-Clause
/* The life of a reliable connection whose QPs the library manages. */
#include <rdma/rdma_verbs.h>

#include "suites.h"

START_TEST(a_connection_carries_data_both_ways_and_ends)
{
	struct pair pair = pair_connect(FAMILY);

	assert_message_passes(pair.client, pair.server);
	assert_message_passes(pair.server, pair.client);
	pair_disconnect(&pair);
	pair_close(&pair);
}
END_TEST

START_TEST(a_child_inherits_from_the_listener_and_knows_its_peer)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, FAMILY);

	pair.listener->context = &pair;
	pair_request(&pair, NULL);
	ck_assert_ptr_ne(pair.server, pair.listener);
	ck_assert_ptr_eq(pair.server->context, &pair);
	ck_assert_ptr_eq(pair.server->channel, pair.listener->channel);
	ck_assert_int_eq(pair.server->ps, RDMA_PS_TCP);
	ck_assert_int_eq(pair.server->qp_type, IBV_QPT_RC);
	assert_on_device(pair.server, FIRST_DEVICE);
	ck_assert(same_host(rdma_get_peer_addr(pair.server), rdma_get_local_addr(pair.client)));
	ck_assert_int_eq(rdma_get_src_port(pair.server), rdma_get_dst_port(pair.client));
	ck_assert_int_eq(rdma_get_dst_port(pair.server), rdma_get_src_port(pair.client));
	ck_assert_int_eq(pair.server->route.num_paths, fabric_has(FABRIC_IB_CM) ? 1 : 0);
	pair_accept(&pair, NULL);
	pair_close(&pair);
}
END_TEST

START_TEST(the_server_can_disconnect_first)
{
	struct pair pair = pair_connect(AF_INET);
	struct pair reversed = { .client = pair.server, .server = pair.client };

	pair_disconnect(&reversed);
	pair_close(&pair);
}
END_TEST

START_TEST(destroying_an_id_disconnects_its_peer)
{
	struct pair pair = pair_connect(AF_INET);

	close_id(pair.client);
	pair.client = NULL;
	expect_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
	pair_close(&pair);
}
END_TEST

START_TEST(disconnecting_flushes_posted_receives)
{
	struct pair pair = pair_connect(AF_INET);
	char buffer[8];
	struct ibv_mr *mr = rdma_reg_msgs(pair.client, buffer, sizeof(buffer));

	assert_ok(rdma_post_recv(pair.client, NULL, buffer, sizeof(buffer), mr));
	pair_disconnect(&pair);
	ck_assert_int_eq(take_completion(pair.client->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
	assert_ok(rdma_dereg_mr(mr));
	pair_close(&pair);
}
END_TEST

START_TEST(a_rejected_client_is_told_why)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, FAMILY);

	pair_request(&pair, NULL);
	assert_ok(rdma_reject(pair.server, NULL, 0));
	expect_rejection(pair.client);
	ck_assert_int_eq(query_qp(pair.client->qp).qp_state, IBV_QPS_ERR);
	pair_close(&pair);
}
END_TEST

START_TEST(a_port_with_no_listener_rejects)
{
	struct pair pair = pair_without_listener(RDMA_PS_TCP);

	assert_ok(rdma_connect(pair.client, NULL));
	expect_status(pair.client, RDMA_CM_EVENT_REJECTED, REJECT_NO_LISTENER);
	pair_close(&pair);
}
END_TEST

/* The software driver makes its TCP connection inside the call. */
START_TEST(a_port_with_no_listener_refuses_at_once)
{
	struct pair pair = pair_without_listener(RDMA_PS_TCP);

	assert_fails(rdma_connect(pair.client, NULL), ECONNREFUSED);
	pair_close(&pair);
}
END_TEST

START_TEST(null_parameters_ask_for_the_most_retries)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_conn_param seen = request_parameters(&pair, NULL);

	ck_assert_int_eq(seen.retry_count, 7);
	ck_assert_int_eq(seen.rnr_retry_count, 7);
	ck_assert_int_eq(seen.flow_control, 0);
	ck_assert_int_eq(seen.srq, 0);
	ck_assert_uint_eq(seen.qp_num, pair.client->qp->qp_num);
	pair_close(&pair);
}
END_TEST

START_TEST(parameters_reach_the_peer_and_the_qps)
{
	struct rdma_conn_param asked = {
		.retry_count = 5,
		.rnr_retry_count = 4,
		.flow_control = 1,
		.qp_num = 1,
		.srq = 1,
	};
	struct rdma_conn_param answer = { .rnr_retry_count = 3 };
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_conn_param seen = request_parameters(&pair, &asked);
	struct ibv_qp_attr client, server;

	ck_assert_int_eq(seen.retry_count, 5);
	ck_assert_int_eq(seen.rnr_retry_count, 4);
	ck_assert_int_eq(seen.flow_control, 1);
	/* The id's QP overrides qp_num and srq. */
	ck_assert_uint_eq(seen.qp_num, pair.client->qp->qp_num);
	ck_assert_int_eq(seen.srq, 0);

	pair_accept(&pair, &answer);
	client = query_qp(pair.client->qp);
	server = query_qp(pair.server->qp);
	ck_assert_uint_eq(client.dest_qp_num, pair.server->qp->qp_num);
	ck_assert_uint_eq(server.dest_qp_num, pair.client->qp->qp_num);
	ck_assert_int_eq(client.retry_cnt, 5);
	ck_assert_int_eq(client.rnr_retry, 3);
	ck_assert_int_eq(server.rnr_retry, 4);
	pair_close(&pair);
}
END_TEST

START_TEST(only_its_own_disconnect_stops_a_qp)
{
	struct pair pair = pair_connect(AF_INET);

	assert_ok(rdma_disconnect(pair.client));
	ck_assert_int_eq(query_qp(pair.client->qp).qp_state, IBV_QPS_ERR);
	expect_event(pair.server, RDMA_CM_EVENT_DISCONNECTED);
	ck_assert_int_eq(query_qp(pair.server->qp).qp_state, IBV_QPS_RTS);
	assert_ok(rdma_disconnect(pair.server));
	ck_assert_int_eq(query_qp(pair.server->qp).qp_state, IBV_QPS_ERR);
	pair_close(&pair);
}
END_TEST

START_TEST(timewait_exit_follows_a_disconnect)
{
	struct pair pair = pair_connect(AF_INET);

	pair_disconnect(&pair);
	expect_event(pair.client, RDMA_CM_EVENT_TIMEWAIT_EXIT);
	expect_event(pair.server, RDMA_CM_EVENT_TIMEWAIT_EXIT);
	pair_close(&pair);
}
END_TEST

START_TEST(a_client_that_gives_up_rejects_the_server)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	pair_request(&pair, NULL);
	assert_ok(rdma_accept(pair.server, NULL));
	await_queued_event(pair.client->channel);
	close_id(pair.client);
	pair.client = NULL;
	expect_rejection(pair.server);
	ck_assert_int_eq(query_qp(pair.server->qp).qp_state, IBV_QPS_ERR);
	pair_close(&pair);
}
END_TEST

/* A QP in the error state cannot make the transitions that the reply calls for. */
START_TEST(a_failed_transition_gives_connect_error_and_nothing_more)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct ibv_qp_attr error = { .qp_state = IBV_QPS_ERR };
	struct rdma_cm_event *event;

	pair_request(&pair, NULL);
	assert_ok(ibv_modify_qp(pair.client->qp, &error, IBV_QP_STATE));
	assert_ok(rdma_accept(pair.server, NULL));
	expect_status(pair.client, RDMA_CM_EVENT_CONNECT_ERROR, -EINVAL);

	/*
	 * The server's rejection is swallowed, and must not keep the client from being destroyed.
	 */
	destroy_id(pair.server);
	pair.server = NULL;
	await_queued_event(pair.client->channel);
	set_nonblocking(pair.client->channel);
	assert_fails(rdma_get_cm_event(pair.client->channel, &event), EAGAIN);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_for_ip_and_gid(tests, a_connection_carries_data_both_ways_and_ends);
	add_for_each_family(tests, a_child_inherits_from_the_listener_and_knows_its_peer);
	tcase_add_test(tests, the_server_can_disconnect_first);
	tcase_add_test(tests, destroying_an_id_disconnects_its_peer);
	tcase_add_test(tests, disconnecting_flushes_posted_receives);
	add_for_ip_and_gid(tests, a_rejected_client_is_told_why);
	if (fabric_has(FABRIC_IB_CM)) {
		tcase_add_test(tests, a_port_with_no_listener_rejects);
		tcase_add_test(tests, null_parameters_ask_for_the_most_retries);
		tcase_add_test(tests, parameters_reach_the_peer_and_the_qps);
		tcase_add_test(tests, only_its_own_disconnect_stops_a_qp);
		tcase_add_test(tests, timewait_exit_follows_a_disconnect);
		tcase_add_test(tests, a_client_that_gives_up_rejects_the_server);
		tcase_add_test(tests, a_failed_transition_gives_connect_error_and_nothing_more);
	}
	if (fabric_has(FABRIC_IWARP))
		tcase_add_test(tests, a_port_with_no_listener_refuses_at_once);
}

const struct test_suite connect_suite = {
	.name = "connect",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
