// SPDX-License-Identifier: BSD-2-Clause
/* Connections whose QP belongs to the application, which makes its transitions. */
#include "suites.h"

static void move_qp(struct rdma_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attributes = { .qp_state = state };
	int mask;

	assert_ok(rdma_init_qp_attr(id, &attributes, &mask));
	assert_ok(ibv_modify_qp(qp, &attributes, mask));
}

static void make_ready(struct rdma_cm_id *id, struct ibv_qp *qp)
{
	move_qp(id, qp, IBV_QPS_INIT);
	move_qp(id, qp, IBV_QPS_RTR);
	move_qp(id, qp, IBV_QPS_RTS);
}

static struct ibv_qp *create_own_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attributes = qp_attributes(IBV_QPT_RC);
	struct ibv_qp *qp;

	attributes.send_cq = attributes.recv_cq = create_cq(id);
	qp = ibv_create_qp(id->pd, &attributes);
	ck_assert_ptr_nonnull(qp);
	move_qp(id, qp, IBV_QPS_INIT);
	return qp;
}

static void destroy_own_qp(struct ibv_qp *qp)
{
	struct ibv_cq *cq = qp->send_cq;

	assert_ok(ibv_destroy_qp(qp));
	assert_ok(ibv_destroy_cq(cq));
}

static void close_with_own_qp(struct pair *pair, struct ibv_qp *qp)
{
	destroy_own_qp(qp);
	pair_close(pair);
}

static struct rdma_conn_param naming(const struct ibv_qp *qp)
{
	struct rdma_conn_param param = param_with_data(0);

	param.qp_num = qp->qp_num;
	return param;
}

/* Takes a client with its own QP as far as the server's accept. */
static struct ibv_qp *connect_own_qp(struct pair *pair)
{
	struct rdma_conn_param param;
	struct ibv_qp *qp;

	*pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	rdma_destroy_qp(pair->client);
	qp = create_own_qp(pair->client);
	param = naming(qp);
	pair_request(pair, &param);
	assert_ok(rdma_accept(pair->server, NULL));
	return qp;
}

START_TEST(the_initial_attributes_name_the_port)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_TCP);
	struct ibv_qp_attr attributes = { .qp_state = IBV_QPS_INIT };
	const int needed = IBV_QP_STATE | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
	int mask = 0;

	assert_ok(rdma_init_qp_attr(id, &attributes, &mask));
	ck_assert_int_eq(mask & needed, needed);
	ck_assert_int_eq(attributes.qp_state, IBV_QPS_INIT);
	ck_assert_int_eq(attributes.port_num, id->port_num);
	close_id(id);
}
END_TEST

START_TEST(a_server_accepts_with_its_own_qp)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_conn_param param = param_with_data(0);
	struct ibv_qp *qp;

	pair_request(&pair, &param);
	rdma_destroy_qp(pair.server);
	qp = create_own_qp(pair.server);
	make_ready(pair.server, qp);
	param = naming(qp);
	pair_accept(&pair, &param);
	assert_qps_carry_message(pair.client->qp, qp);
	pair_disconnect(&pair);
	close_with_own_qp(&pair, qp);
}
END_TEST

/* libfabric does this. */
START_TEST(a_qp_stored_in_the_id_is_managed_like_the_librarys)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	rdma_destroy_qp(pair.client);
	pair.client->qp = create_own_qp(pair.client);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	assert_message_passes(pair.client, pair.server);
	destroy_own_qp(pair.client->qp);
	pair.client->qp = NULL;
	pair_close(&pair);
}
END_TEST

START_TEST(a_client_gets_the_response_and_establishes)
{
	struct pair pair;
	struct ibv_qp *qp = connect_own_qp(&pair);
	struct rdma_cm_event *response =
		take_event(pair.client->channel, RDMA_CM_EVENT_CONNECT_RESPONSE);

	ck_assert_uint_eq(response->param.conn.qp_num, pair.server->qp->qp_num);
	assert_ok(rdma_ack_cm_event(response));
	ck_assert_int_eq(query_qp(qp).qp_state, IBV_QPS_INIT);
	make_ready(pair.client, qp);
	assert_no_event(pair.server->channel);
	assert_ok(rdma_establish(pair.client));
	expect_event(pair.server, RDMA_CM_EVENT_ESTABLISHED);
	assert_qps_carry_message(qp, pair.server->qp);
	assert_no_event(pair.client->channel);
	pair_disconnect(&pair);
	ck_assert_int_eq(query_qp(qp).qp_state, IBV_QPS_RTS);
	close_with_own_qp(&pair, qp);
}
END_TEST

START_TEST(a_server_answers_early_data_and_notifies)
{
	struct pair pair;
	struct ibv_qp *qp = connect_own_qp(&pair);

	expect_event(pair.client, RDMA_CM_EVENT_CONNECT_RESPONSE);
	make_ready(pair.client, qp);
	assert_qps_carry_message(qp, pair.server->qp);
	assert_qps_carry_message(pair.server->qp, qp);
	assert_no_event(pair.server->channel);
	assert_fails(rdma_notify(pair.server, IBV_EVENT_PATH_MIG), EINVAL);
	assert_ok(rdma_notify(pair.server, IBV_EVENT_COMM_EST));
	expect_event(pair.server, RDMA_CM_EVENT_ESTABLISHED);
	assert_fails(rdma_notify(pair.server, IBV_EVENT_COMM_EST), EISCONN);
	/* The kernel accepts this too, but on RoCE it then leaks a reference to the GID. */
	if (on_simulator())
		assert_ok(rdma_notify(pair.server, IBV_EVENT_PATH_MIG));
	close_with_own_qp(&pair, qp);
}
END_TEST

START_TEST(a_client_can_reject_the_response)
{
	struct pair pair;
	struct ibv_qp *qp = connect_own_qp(&pair);

	expect_event(pair.client, RDMA_CM_EVENT_CONNECT_RESPONSE);
	assert_ok(rdma_reject(pair.client, NULL, 0));
	expect_rejection(pair.server);
	close_with_own_qp(&pair, qp);
}
END_TEST

START_TEST(the_ib_port_space_connects_without_qp_or_parameters)
{
	struct pair pair = pair_prepare(RDMA_PS_IB, AF_INET);

	rdma_destroy_qp(pair.client);
	ck_assert_uint_eq(request_parameters(&pair, NULL).qp_num, 0);
	pair_close(&pair);
}
END_TEST

START_TEST(an_iwarp_client_is_established_by_the_driver)
{
	struct pair pair;
	struct ibv_qp *qp = connect_own_qp(&pair);

	expect_event(pair.client, RDMA_CM_EVENT_ESTABLISHED);
	expect_event(pair.server, RDMA_CM_EVENT_ESTABLISHED);
	assert_qps_carry_message(qp, pair.server->qp);
	pair_disconnect(&pair);
	close_with_own_qp(&pair, qp);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_initial_attributes_name_the_port);
	tcase_add_test(tests, a_server_accepts_with_its_own_qp);
	tcase_add_test(tests, a_qp_stored_in_the_id_is_managed_like_the_librarys);
	if (fabric_has(FABRIC_IB_CM)) {
		tcase_add_test(tests, a_client_gets_the_response_and_establishes);
		tcase_add_test(tests, a_server_answers_early_data_and_notifies);
		tcase_add_test(tests, a_client_can_reject_the_response);
		tcase_add_test(tests, the_ib_port_space_connects_without_qp_or_parameters);
	}
	if (fabric_has(FABRIC_IWARP))
		tcase_add_test(tests, an_iwarp_client_is_established_by_the_driver);
}

const struct test_suite own_qp_suite = {
	.name = "own_qp",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
