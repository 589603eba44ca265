// SPDX-License-Identifier: BSD-2-Clause
/* Rare events, and failures in the library's own work on one: the difference "follow-up-status". */
#include "suites.h"

static uint32_t forged_type;
static unsigned int raw_types; /* a bit for each type that the kernel has reported */

static struct rdma_cm_id *open_resolving(void)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	start_resolving(id);
	return id;
}

static void forge_ownerless_event(struct command *command)
{
	struct ucma_abi_event_resp *event = command->response;

	event->uid = 0;
	event->event = forged_type;
	command->result = (ssize_t)command->size;
	inject_before(UCMA_CMD_GET_EVENT, NULL);
}

static const uint32_t ownerless_types[] = {
	RDMA_CM_EVENT_ESTABLISHED,
	RDMA_CM_EVENT_CONNECT_REQUEST,
	RDMA_CM_EVENT_MULTICAST_JOIN,
};

START_TEST(an_event_with_no_owner_is_passed_over)
{
	struct rdma_cm_id *id = open_resolving();

	forged_type = ownerless_types[_i];
	inject_before(UCMA_CMD_GET_EVENT, forge_ownerless_event);
	expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	ck_assert_uint_eq(count_calls(UCMA_CMD_GET_EVENT), 2);
	close_id(id);
}
END_TEST

/* Retyping a real event keeps the kernel's count of events right. */
static void retype_event(struct command *command)
{
	struct ucma_abi_event_resp *event = command->response;

	event->event = forged_type;
}

static const uint32_t plain_types[] = { RDMA_CM_EVENT_ADDR_CHANGE, RDMA_CM_EVENT_TIMEWAIT_EXIT,
					99 };

START_TEST(rare_and_unknown_events_reach_the_application)
{
	struct rdma_cm_id *id = open_resolving();

	forged_type = plain_types[_i];
	inject_after(UCMA_CMD_GET_EVENT, retype_event);
	expect_event(id, forged_type);
	close_id(id);
}
END_TEST

START_TEST(a_failed_query_gives_addr_error)
{
	struct rdma_cm_id *id = open_resolving();

	inject_failure(UCMA_CMD_QUERY, 1, ODD_ERROR);
	expect_status(id, RDMA_CM_EVENT_ADDR_ERROR, -ODD_ERROR);
	close_id(id);
}
END_TEST

START_TEST(a_failed_query_gives_route_error_which_a_synchronous_call_returns)
{
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);

	resolve_address(id, fabric_address(FIRST_DEVICE, AF_INET));
	inject_failure(UCMA_CMD_QUERY, 1, ODD_ERROR);
	assert_fails(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS), ODD_ERROR);
	ck_assert_int_eq(id->event->event, RDMA_CM_EVENT_ROUTE_ERROR);
	ck_assert_int_eq(id->event->status, -ODD_ERROR);
	ck_assert_ptr_null(id->route.path_rec);
	destroy_id(id);
}
END_TEST

static void overstate_paths(struct command *command)
{
	struct ucma_abi_query_path_resp *response = command->response;

	response->num_paths = UINT32_MAX;
}

START_TEST(no_more_paths_are_read_than_fit)
{
	struct rdma_cm_id *id = open_resolving();

	expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	inject_after(UCMA_CMD_QUERY, overstate_paths);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	ck_assert_int_eq(id->route.num_paths, 2);
	close_id(id);
}
END_TEST

START_TEST(a_failed_attach_gives_multicast_error)
{
	union address group = parse_address("239.1.2.3", 0);
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);
	struct rdma_cm_event *event;

	create_qp(id);
	inject_failure(VERB_attach_mcast, 1, ODD_ERROR);
	assert_ok(rdma_join_multicast(id, &group.sa, &group));
	event = take_event(id->channel, RDMA_CM_EVENT_MULTICAST_ERROR);
	ck_assert_int_eq(event->status, -ODD_ERROR);
	ck_assert_ptr_eq(event->param.ud.private_data, &group);
	assert_ok(rdma_ack_cm_event(event));
	assert_ok(rdma_leave_multicast(id, &group.sa));
	/* Leaving tries to detach, in case the application attached the QP itself. */
	ck_assert_uint_eq(count_successes(VERB_detach_mcast), 0);
	close_id(id);
}
END_TEST

/* The client has yet to read the reply. */
static struct pair pair_with_reply(void)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	pair_request(&pair, NULL);
	assert_ok(rdma_accept(pair.server, NULL));
	return pair;
}

static void note_type(struct command *command)
{
	const struct ucma_abi_event_resp *event = command->response;

	raw_types |= 1U << event->event;
}

static void expect_hidden(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;

	raw_types = 0;
	inject_after(UCMA_CMD_GET_EVENT, note_type);
	await_event_without_blocking(id->channel);
	/* On a slow machine the time-wait period may be over already. */
	while (rdma_get_cm_event(id->channel, &event) == 0) {
		ck_assert_int_eq(event->event, RDMA_CM_EVENT_TIMEWAIT_EXIT);
		assert_ok(rdma_ack_cm_event(event));
	}
	require(errno == EAGAIN, "rdma_get_cm_event: %s", strerror(errno));
	require(raw_types & 1U << type, "the kernel did not report %s", rdma_event_str(type));
}

static const struct {
	int call;
	unsigned int nth;
} reply_steps[] = {
	{ UCMA_CMD_INIT_QP_ATTR, 1 }, { UCMA_CMD_INIT_QP_ATTR, 3 }, { VERB_modify_qp, 1 },
	{ VERB_modify_qp, 2 },	      { UCMA_CMD_ACCEPT, 1 },
};

START_TEST(a_connection_that_failed_locally_reports_no_rejection)
{
	struct pair pair = pair_with_reply();

	inject_failure(reply_steps[_i].call, reply_steps[_i].nth, ODD_ERROR);
	expect_status(pair.client, RDMA_CM_EVENT_CONNECT_ERROR, -ODD_ERROR);
	ck_assert_int_eq(query_qp(pair.client->qp).qp_state, IBV_QPS_ERR);

	destroy_id(pair.server);
	pair.server = NULL;
	expect_hidden(pair.client, RDMA_CM_EVENT_REJECTED);
	pair_close(&pair);
}
END_TEST

static void report_failure(struct command *command)
{
	command->result = -ODD_ERROR;
}

START_TEST(a_connection_that_failed_locally_reports_no_disconnection)
{
	struct pair pair = pair_with_reply();

	inject_after(UCMA_CMD_ACCEPT, report_failure);
	expect_status(pair.client, RDMA_CM_EVENT_CONNECT_ERROR, -ODD_ERROR);
	expect_event(pair.server, RDMA_CM_EVENT_ESTABLISHED);
	assert_ok(rdma_disconnect(pair.server));
	expect_hidden(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	pair_close(&pair);
}
END_TEST

static void lose_command(struct command *command)
{
	command->result = (ssize_t)command->size;
}

START_TEST(data_and_a_notification_make_up_for_a_lost_confirmation)
{
	struct pair pair = pair_with_reply();

	inject_before(UCMA_CMD_ACCEPT, lose_command);
	expect_event(pair.client, RDMA_CM_EVENT_ESTABLISHED);
	assert_message_passes(pair.client, pair.server);
	assert_message_passes(pair.server, pair.client);
	assert_no_event(pair.server->channel);
	assert_ok(rdma_notify(pair.server, IBV_EVENT_COMM_EST));
	expect_event(pair.server, RDMA_CM_EVENT_ESTABLISHED);
	pair_close(&pair);
}
END_TEST

START_TEST(a_child_that_cannot_be_set_up_is_rejected_without_an_event)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	assert_ok(rdma_connect(pair.client, NULL));
	inject_failure(UCMA_CMD_QUERY, _i, ODD_ERROR);
	expect_hidden(pair.listener, RDMA_CM_EVENT_CONNECT_REQUEST);
	expect_status(pair.client, RDMA_CM_EVENT_REJECTED, REJECT_BY_CONSUMER);
	close_id(pair.client);

	pair.client = open_client(pair.listener);
	create_qp(pair.client);
	pair_request(&pair, NULL);
	pair_accept(&pair, NULL);
	pair_close(&pair);
}
END_TEST

/* A request that fails before it is announced is passed over, and the call goes on waiting. */
static const struct {
	int call;
	int error;
} request_steps[] = {
	{ UCMA_CMD_MIGRATE_ID, EAGAIN },
	{ UCMA_CMD_QUERY, EAGAIN },
	{ VERB_create_qp, ODD_ERROR },
};

START_TEST(a_synchronous_child_that_cannot_be_set_up_is_rejected)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct ibv_qp_init_attr attr = qp_attributes(IBV_QPT_RC);
	struct rdma_addrinfo info = {
		.ai_flags = RAI_PASSIVE,
		.ai_port_space = RDMA_PS_TCP,
		.ai_src_addr = &address.sa,
		.ai_src_len = sizeof(address.sin),
	};
	struct rdma_cm_id *listener, *client, *child;

	assert_ok(rdma_create_ep(&listener, &info, NULL, &attr));
	assert_ok(rdma_listen(listener, 1));
	client = open_client(listener);
	create_qp(client);
	assert_ok(rdma_connect(client, NULL));

	inject_failure(request_steps[_i].call, 1, ODD_ERROR);
	await_event_without_blocking(listener->channel);
	assert_fails(rdma_get_request(listener, &child), request_steps[_i].error);
	expect_status(client, RDMA_CM_EVENT_REJECTED, REJECT_BY_CONSUMER);
	close_id(client);
	rdma_destroy_ep(listener);
}
END_TEST

static void limit_membership(struct command *command)
{
	struct ucma_abi_query_route_resp *response = command->response;

	if (response->num_paths)
		response->ib_route[0].pkey &= htobe16(0x7fff);
}

/* The path has the client's pkey, but the new id has that of its own IPoIB interface. */
START_TEST(a_request_from_a_limited_member_gives_an_id_with_the_full_pkey)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	inject_after(UCMA_CMD_QUERY_ROUTE, limit_membership);
	pair_request(&pair, NULL);
	ck_assert_int_eq(pair.server->route.num_paths, 1);
	ck_assert_uint_eq(be16toh(pair.server->route.path_rec->pkey), 0x7fff);
	ck_assert_uint_eq(be16toh(pair.server->route.addr.addr.ibaddr.pkey), 0xffff);
	pair_close(&pair);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_injection_fixture(tests);
	add_table_test(tests, an_event_with_no_owner_is_passed_over, ownerless_types);
	add_table_test(tests, rare_and_unknown_events_reach_the_application, plain_types);
	tcase_add_test(tests, a_failed_query_gives_addr_error);
	tcase_add_test(tests, a_failed_query_gives_route_error_which_a_synchronous_call_returns);
	tcase_add_test(tests, no_more_paths_are_read_than_fit);
	tcase_add_test(tests, a_failed_attach_gives_multicast_error);
	add_table_test(tests, a_connection_that_failed_locally_reports_no_rejection, reply_steps);
	tcase_add_test(tests, a_connection_that_failed_locally_reports_no_disconnection);
	tcase_add_test(tests, data_and_a_notification_make_up_for_a_lost_confirmation);
	tcase_add_loop_test(tests, a_child_that_cannot_be_set_up_is_rejected_without_an_event, 1,
			    fabric_has(FABRIC_ROCE) ? 3 : 2);
	add_table_test(tests, a_synchronous_child_that_cannot_be_set_up_is_rejected, request_steps);
	if (fabric_has(FABRIC_INFINIBAND))
		tcase_add_test(tests,
			       a_request_from_a_limited_member_gives_an_id_with_the_full_pkey);
}

const struct test_suite events_suite = { "events", FABRIC_IB_CM, add_tests, false };
