// SPDX-License-Identifier: BSD-2-Clause
/* Kernel commands that fail. The fixture and the memory checkers look for what is left behind. */
#include "suites.h"

static void write_short(struct command *command)
{
	command->result = (ssize_t)command->size - 1;
}

START_TEST(a_short_write_gives_enodata)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP), *other = NULL;
	struct rdma_cm_event *event = NULL;

	inject_before(UCMA_CMD_CREATE_ID, write_short);
	inject_before(UCMA_CMD_BIND, write_short);
	inject_before(UCMA_CMD_GET_EVENT, write_short);
	assert_fails(rdma_create_id(NULL, &other, NULL, RDMA_PS_TCP), ENODATA);
	assert_fails(rdma_bind_addr(id, &address.sa), ENODATA);
	assert_fails(rdma_get_cm_event(id->channel, &event), ENODATA);
	ck_assert(!other && !event && !id->verbs);
	close_id(id);
}
END_TEST

START_TEST(a_failed_migration_leaves_the_id_where_it_was)
{
	const bool from_synchronous = _i == 1, to_synchronous = _i == 2;
	struct rdma_event_channel *old = open_channel(), *new = open_channel();
	struct rdma_cm_id *id = create_id(from_synchronous ? NULL : old, RDMA_PS_TCP);
	const struct rdma_event_channel *home = id->channel;

	inject_failure(UCMA_CMD_MIGRATE_ID, 1, ODD_ERROR);
	assert_fails(rdma_migrate_id(id, to_synchronous ? NULL : new), ODD_ERROR);
	ck_assert_ptr_eq(id->channel, home);
	resolve_address(id, fabric_address(FIRST_DEVICE, AF_INET));
	ck_assert_int_eq(id->event != NULL, from_synchronous);
	destroy_id(id);
	rdma_destroy_event_channel(old);
	rdma_destroy_event_channel(new);
}
END_TEST

START_TEST(a_listener_that_failed_to_migrate_keeps_its_requests)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	const int channels = count_descriptors(CHANNEL_NODE);

	assert_ok(rdma_connect(pair.client, NULL));
	require(is_readable(pair.listener->channel->fd, WAIT_LIMIT_MS), "no request arrived");
	inject_failure(UCMA_CMD_MIGRATE_ID, 1, ODD_ERROR);
	assert_fails(rdma_migrate_id(pair.listener, NULL), ODD_ERROR);
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), channels);
	pair.server = take_request(pair.listener);
	create_qp(pair.server);
	pair_accept(&pair, NULL);
	pair_close(&pair);
}
END_TEST

START_TEST(an_endpoint_leaves_nothing_behind_whichever_command_fails)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct ibv_qp_init_attr attr = qp_attributes(IBV_QPT_RC);
	struct rdma_addrinfo info = {
		.ai_flags = _i ? RAI_PASSIVE : 0,
		.ai_port_space = RDMA_PS_TCP,
		.ai_src_addr = &address.sa,
		.ai_dst_addr = &address.sa,
		.ai_connect = "prefix",
		.ai_connect_len = sizeof("prefix"),
	};
	struct rdma_cm_id *id;
	unsigned int commands;

	/* The first id on InfiniBand takes a query more. */
	close_id(open_on_device(RDMA_PS_TCP));
	inject_reset();
	assert_ok(rdma_create_ep(&id, &info, NULL, &attr));
	commands = count_calls(ANY_COMMAND);
	ck_assert_uint_ge(commands, 3);
	rdma_destroy_ep(id);

	for (unsigned int nth = 1; nth <= commands; nth++) {
		attr = qp_attributes(IBV_QPT_RC);
		inject_failure(ANY_COMMAND, nth, ODD_ERROR);
		assert_fails(rdma_create_ep(&id, &info, NULL, &attr), ODD_ERROR);
	}
	ck_assert_uint_eq(count_successes(UCMA_CMD_CREATE_ID),
			  count_successes(UCMA_CMD_DESTROY_ID));
}
END_TEST

START_TEST(a_failed_connect_or_destroy_can_be_repeated)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	inject_failure(UCMA_CMD_CONNECT, 1, ODD_ERROR);
	assert_fails(rdma_connect(pair.client, NULL), ODD_ERROR);
	inject_failure(UCMA_CMD_DESTROY_ID, 1, ODD_ERROR);
	assert_fails(rdma_destroy_id(pair.listener), ODD_ERROR);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	pair_close(&pair);
}
END_TEST

START_TEST(a_failed_accept_stops_the_qp)
{
	struct pair pair = pair_prepare(_i ? RDMA_PS_UDP : RDMA_PS_TCP, AF_INET);

	pair_request(&pair, NULL);
	inject_failure(UCMA_CMD_ACCEPT, 1, ODD_ERROR);
	assert_fails(rdma_accept(pair.server, NULL), ODD_ERROR);
	ck_assert_int_eq(query_qp(pair.server->qp).qp_state, IBV_QPS_ERR);
	pair_close(&pair);
}
END_TEST

START_TEST(a_failed_join_or_leave_changes_no_membership)
{
	union address group = parse_address("239.1.2.3", 0);
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);

	inject_failure(UCMA_CMD_JOIN_MCAST, 1, ODD_ERROR);
	assert_fails(rdma_join_multicast(id, &group.sa, NULL), ODD_ERROR);
	assert_fails(rdma_leave_multicast(id, &group.sa), EADDRNOTAVAIL);

	assert_ok(rdma_join_multicast(id, &group.sa, NULL));
	inject_failure(UCMA_CMD_LEAVE_MCAST, 1, ODD_ERROR);
	assert_fails(rdma_leave_multicast(id, &group.sa), ODD_ERROR);
	expect_event(id, RDMA_CM_EVENT_MULTICAST_JOIN);
	assert_ok(rdma_leave_multicast(id, &group.sa));
	close_id(id);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_injection_fixture(tests);
	tcase_add_test(tests, a_short_write_gives_enodata);
	tcase_add_loop_test(tests, a_failed_migration_leaves_the_id_where_it_was, 0, 3);
	tcase_add_test(tests, a_listener_that_failed_to_migrate_keeps_its_requests);
	tcase_add_loop_test(tests, an_endpoint_leaves_nothing_behind_whichever_command_fails, 0, 2);
	tcase_add_test(tests, a_failed_connect_or_destroy_can_be_repeated);
	if (!fabric_has(FABRIC_IB_CM))
		return;
	tcase_add_loop_test(tests, a_failed_accept_stops_the_qp, 0, 2);
	tcase_add_test(tests, a_failed_join_or_leave_changes_no_membership);
}

const struct test_suite commands_suite = { "commands", FABRIC_DEVICES, add_tests, false };
