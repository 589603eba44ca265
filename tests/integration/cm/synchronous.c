// SPDX-License-Identifier: BSD-2-Clause
/* Ids without a channel of the application's, whose calls wait for their events. */
#include "suites.h"

/* Leaves the client waiting in rdma_connect(), with its request in the server's hands. */
static struct pair start_connecting(enum rdma_port_space ps, struct background *call)
{
	struct pair pair = { .listener = synchronous_listener(ps) };

	pair.client = synchronous_client(pair.listener);
	background_start(call, connect_by_default, pair.client);
	assert_ok(rdma_get_request(pair.listener, &pair.server));
	return pair;
}

static int disconnect(void *id)
{
	return rdma_disconnect(id);
}

START_TEST(the_private_channel_lives_as_long_as_the_id)
{
	int before = count_descriptors(CHANNEL_NODE);
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);

	ck_assert_ptr_nonnull(id->channel);
	ck_assert_ptr_null(id->event);
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), before + 1);
	destroy_id(id);
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), before);
}
END_TEST

START_TEST(resolving_leaves_each_event_in_the_id)
{
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);

	start_resolving(id);
	assert_holds(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_on_device(id, FIRST_DEVICE);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	assert_holds(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	assert_no_event(id->channel);
	destroy_id(id);
}
END_TEST

START_TEST(a_nonblocking_id_issues_the_command_and_gives_eagain)
{
	struct rdma_cm_id *listener =
		open_listener(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET));
	struct rdma_cm_id *client = synchronous_client(listener);

	set_nonblocking(client->channel);
	assert_fails(rdma_connect(client, NULL), EAGAIN);
	destroy_id(take_request(listener));
	destroy_id(client);
	close_id(listener);
}
END_TEST

START_TEST(both_sides_connect_and_disconnect)
{
	struct rdma_conn_param answer = param_with_data(12);
	const struct rdma_conn_param *reply;
	struct background call;
	struct pair pair = start_connecting(RDMA_PS_TCP, &call);

	assert_holds(pair.server, RDMA_CM_EVENT_CONNECT_REQUEST);
	ck_assert_ptr_eq(pair.server->event->listen_id, pair.listener);
	ck_assert_int_ne(pair.server->channel->fd, pair.listener->channel->fd);
	ck_assert_ptr_null(pair.server->qp);
	create_qp(pair.server);
	assert_ok(rdma_accept(pair.server, &answer));
	assert_holds(pair.server, RDMA_CM_EVENT_ESTABLISHED);
	destroy_id(pair.listener);

	assert_ok(background_finish(&call));
	assert_holds(pair.client, RDMA_CM_EVENT_ESTABLISHED);
	reply = &pair.client->event->param.conn;
	assert_pattern(reply->private_data, reply->private_data_len, 12);
	assert_message_passes(pair.client, pair.server);

	background_start(&call, disconnect, pair.client);
	await_queued_event(pair.server->channel);
	assert_ok(rdma_disconnect(pair.server));
	assert_ok(background_finish(&call));
	assert_holds(pair.client, RDMA_CM_EVENT_DISCONNECTED);
	assert_holds(pair.server, RDMA_CM_EVENT_DISCONNECTED);
	destroy_id(pair.client);
	destroy_id(pair.server);
}
END_TEST

START_TEST(accept_can_echo_the_held_request)
{
	struct background call;
	struct pair pair = start_connecting(RDMA_PS_TCP, &call);

	create_qp(pair.server);
	assert_ok(rdma_accept(pair.server, &pair.server->event->param.conn));
	assert_ok(background_finish(&call));
	destroy_id(pair.client);
	destroy_id(pair.server);
	destroy_id(pair.listener);
}
END_TEST

START_TEST(a_rejected_connect_gives_econnrefused_and_keeps_the_reason)
{
	const struct rdma_conn_param *reply;
	struct background call;
	struct pair pair = start_connecting(RDMA_PS_TCP, &call);

	assert_ok(rdma_reject(pair.server, param_with_data(7).private_data, 7));
	assert_fails(background_finish(&call), ECONNREFUSED);
	assert_holds(pair.client, RDMA_CM_EVENT_REJECTED);
	ck_assert_int_eq(pair.client->event->status, rejection_status());
	reply = &pair.client->event->param.conn;
	assert_pattern(reply->private_data, reply->private_data_len, 7);
	destroy_id(pair.server);
	destroy_id(pair.listener);
	destroy_id(pair.client);
}
END_TEST

START_TEST(get_request_needs_a_synchronous_listener)
{
	struct rdma_cm_id *asynchronous = open_listener(RDMA_PS_TCP, wildcard_address(AF_INET));
	struct rdma_cm_id *idle = create_id(NULL, RDMA_PS_TCP);
	struct rdma_cm_id *child;

	assert_fails(rdma_get_request(asynchronous, &child), EINVAL);
	assert_fails(rdma_get_request(idle, &child), EINVAL);
	close_id(asynchronous);
	destroy_id(idle);
}
END_TEST

START_TEST(a_datagram_accept_returns_at_once_and_frees_the_listener)
{
	struct background call;
	struct pair pair = start_connecting(RDMA_PS_UDP, &call);

	create_qp(pair.server);
	assert_ok(rdma_accept(pair.server, NULL));
	ck_assert_ptr_null(pair.server->event);
	destroy_id(pair.listener);
	assert_ok(background_finish(&call));
	assert_datagram_passes(pair.client, &pair.client->event->param.ud, pair.server);
	destroy_id(pair.client);
	destroy_id(pair.server);
}
END_TEST

START_TEST(a_refused_datagram_connect_gives_its_status_as_errno)
{
	struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_UDP);
	struct rdma_cm_id *client = synchronous_client(listener);

	destroy_id(listener);
	assert_fails(rdma_connect(client, NULL), DATAGRAM_NO_LISTENER);
	assert_holds(client, RDMA_CM_EVENT_UNREACHABLE);
	destroy_id(client);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_private_channel_lives_as_long_as_the_id);
	tcase_add_test(tests, resolving_leaves_each_event_in_the_id);
	tcase_add_test(tests, a_nonblocking_id_issues_the_command_and_gives_eagain);
	tcase_add_test(tests, both_sides_connect_and_disconnect);
	tcase_add_test(tests, accept_can_echo_the_held_request);
	tcase_add_test(tests, a_rejected_connect_gives_econnrefused_and_keeps_the_reason);
	tcase_add_test(tests, get_request_needs_a_synchronous_listener);
	if (fabric_has(FABRIC_IB_CM)) {
		tcase_add_test(tests, a_datagram_accept_returns_at_once_and_frees_the_listener);
		tcase_add_test(tests, a_refused_datagram_connect_gives_its_status_as_errno);
	}
}

const struct test_suite synchronous_suite = {
	.name = "synchronous",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
