// SPDX-License-Identifier: BSD-2-Clause
/* Unknown address families and calls in the wrong state. The id must stay usable. */
#include <rdma/rdma_verbs.h>

#include "suites.h"

static const int unknown_families[] = { AF_UNSPEC, AF_UNIX, AF_PACKET, UINT16_MAX };

START_TEST(unknown_address_families_are_refused)
{
	union address known = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *member = open_on_device(RDMA_PS_UDP);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	for (size_t i = 0; i < ARRAY_SIZE(unknown_families); i++) {
		/*
		 * The address is as small as possible, so that the sanitizer sees a read past its
		 * end.
		 */
		struct sockaddr unknown = { .sa_family = unknown_families[i] };

		assert_fails(rdma_bind_addr(id, &unknown), EINVAL);
		assert_fails(rdma_resolve_addr(id, NULL, &unknown, RESOLVE_TIMEOUT_MS), EINVAL);
		assert_fails(rdma_join_multicast(member, &unknown, NULL), EINVAL);
		assert_fails(rdma_leave_multicast(member, &unknown), EINVAL);
		/* A source of no family means no source. */
		if (unknown.sa_family != AF_UNSPEC)
			assert_fails(rdma_resolve_addr(id, &unknown, &known.sa, RESOLVE_TIMEOUT_MS),
				     EINVAL);
	}
	resolve_route(id, known);
	close_id(id);
	close_id(member);
}
END_TEST

START_TEST(an_unknown_port_space_is_refused)
{
	struct rdma_event_channel *channel = open_channel();
	int descriptors = count_descriptors("");
	struct rdma_cm_id *id;

	assert_fails(rdma_create_id(channel, &id, NULL, 0x7777), EINVAL);
	assert_fails(rdma_create_id(NULL, &id, NULL, 0x7777), EINVAL);
	ck_assert_int_eq(count_descriptors(""), descriptors);
	rdma_destroy_event_channel(channel);
}
END_TEST

static void assert_has_no_connection(struct rdma_cm_id *id)
{
	struct rdma_conn_param param = { .qp_num = 0x1001 };

	assert_fails(rdma_accept(id, NULL), EINVAL);
	assert_fails(rdma_accept(id, &param), EINVAL);
	assert_fails(rdma_establish(id), EINVAL);
	assert_fails(rdma_reject(id, NULL, 0), EINVAL);
	assert_fails(rdma_notify(id, IBV_EVENT_COMM_EST), EINVAL);
	assert_fails(rdma_disconnect(id), EINVAL);
}

static void assert_has_no_route(struct rdma_cm_id *id)
{
	struct rdma_conn_param param = { .qp_num = 0x1001 };

	assert_fails(rdma_connect(id, NULL), EINVAL);
	assert_fails(rdma_connect(id, &param), EINVAL);
	assert_has_no_connection(id);
}

START_TEST(an_id_with_no_device_refuses_what_needs_one)
{
	struct rdma_event_channel *channel = open_channel();
	struct rdma_cm_id *id = create_id(_i ? NULL : channel, RDMA_PS_TCP);
	struct ibv_qp_init_attr qp = qp_attributes(IBV_QPT_RC);
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = 1, .max_sge = 1 } };
	struct ibv_qp_attr state = { .qp_state = IBV_QPS_INIT };
	int mask;

	assert_fails(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS), EINVAL);
	assert_fails(rdma_create_qp(id, NULL, &qp), EINVAL);
	assert_fails(rdma_create_srq(id, NULL, &srq), EINVAL);
	assert_fails(rdma_init_qp_attr(id, &state, &mask), EINVAL);
	assert_has_no_route(id);
	resolve_route(id, fabric_address(FIRST_DEVICE, AF_INET));
	destroy_id(id);
	rdma_destroy_event_channel(channel);
}
END_TEST

START_TEST(a_client_takes_its_steps_once_and_in_order)
{
	struct pair pair = { .listener = open_listener(RDMA_PS_TCP,
						       fabric_address(FIRST_DEVICE, AF_INET)) };
	union address address = listener_address(pair.listener);
	union address source = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *id = pair.client = open_on_device(RDMA_PS_TCP);

	assert_fails(rdma_bind_addr(id, &source.sa), EINVAL);
	assert_fails(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS), EINVAL);
	assert_has_no_route(id);

	resolve_address(id, address);
	assert_fails(rdma_resolve_addr(id, NULL, &source.sa, RESOLVE_TIMEOUT_MS), EINVAL);
	ck_assert_int_eq(rdma_get_dst_port(id), rdma_get_src_port(pair.listener));
	assert_fails(rdma_listen(id, 0), EINVAL);
	assert_fails(rdma_resolve_route(id, 0), EINVAL);
	assert_has_no_route(id);

	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	assert_fails(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS), EINVAL);
	assert_has_no_connection(id);

	create_qp(id);
	pair_request(&pair, NULL);
	assert_fails(rdma_connect(id, NULL), EINVAL);
	assert_fails(rdma_establish(id), EINVAL);
	pair_accept(&pair, NULL);
	assert_fails(rdma_connect(id, NULL), EINVAL);
	assert_message_passes(id, pair.server);
	pair_close(&pair);
}
END_TEST

START_TEST(a_listener_survives_calls_meant_for_a_client)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	union address address = listener_address(pair.listener);

	assert_fails(rdma_listen(pair.listener, 0), EINVAL);
	assert_fails(rdma_resolve_addr(pair.listener, NULL, &address.sa, RESOLVE_TIMEOUT_MS),
		     EINVAL);
	assert_fails(rdma_connect(pair.listener, NULL), EINVAL);
	assert_fails(rdma_accept(pair.listener, NULL), EINVAL);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	pair_close(&pair);
}
END_TEST

START_TEST(connect_and_accept_need_a_qp_or_parameters)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	rdma_destroy_qp(pair.client);
	assert_fails(rdma_connect(pair.client, NULL), EINVAL);
	create_qp(pair.client);
	assert_ok(rdma_connect(pair.client, NULL));
	pair.server = take_request(pair.listener);
	assert_fails(rdma_accept(pair.server, NULL), EINVAL);
	create_qp(pair.server);
	pair_accept(&pair, NULL);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

START_TEST(accepting_twice_spares_the_connection)
{
	struct pair pair = pair_connect(AF_INET);

	assert_fails(rdma_accept(pair.server, NULL), EINVAL);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, unknown_address_families_are_refused);
	tcase_add_test(tests, an_unknown_port_space_is_refused);
	tcase_add_loop_test(tests, an_id_with_no_device_refuses_what_needs_one, 0, 2);
	tcase_add_test(tests, a_client_takes_its_steps_once_and_in_order);
	tcase_add_test(tests, a_listener_survives_calls_meant_for_a_client);
	tcase_add_test(tests, connect_and_accept_need_a_qp_or_parameters);
	tcase_add_test(tests, accepting_twice_spares_the_connection);
}

const struct test_suite misuse_suite = {
	.name = "misuse",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
