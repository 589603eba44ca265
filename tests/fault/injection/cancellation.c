// SPDX-License-Identifier: BSD-2-Clause
/* A cancellation that takes effect just after the kernel has handed an event over. */
#include <pthread.h>

#include "suites.h"

static void cancel_self(struct command *command)
{
	(void)command;
	inject_after(UCMA_CMD_GET_EVENT, NULL);
	pthread_cancel(pthread_self());
	pthread_testcancel();
}

static void cancel_on_event(int (*call)(void *argument), void *argument)
{
	struct background job;
	void *result;

	inject_after(UCMA_CMD_GET_EVENT, cancel_self);
	background_start(&job, call, argument);
	assert_ok(pthread_join(job.thread, &result));
	require(result == PTHREAD_CANCELED, "the call returned %d", job.result);
}

static int read_event(void *channel)
{
	struct rdma_cm_event *event;

	return rdma_get_cm_event(channel, &event);
}

START_TEST(the_next_reader_gets_the_event_in_its_place)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	for (int status = 0; status < 3; status++)
		assert_ok(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, status, 0));
	for (int readers = 0; readers <= _i; readers++)
		cancel_on_event(read_event, id->channel);
	for (int status = 0; status < 3; status++)
		expect_status(id, RDMA_CM_EVENT_USER, status);
	assert_no_event(id->channel);
	close_id(id);
}
END_TEST

static int resolve(void *id)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);

	return rdma_resolve_addr(id, NULL, &address.sa, RESOLVE_TIMEOUT_MS);
}

START_TEST(a_synchronous_call_is_resumed)
{
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);

	cancel_on_event(resolve, id);
	assert_ok(resolve(id));
	assert_holds(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_on_device(id, FIRST_DEVICE);
	destroy_id(id);
}
END_TEST

static struct pair pair_with_returned_request(void)
{
	const struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	assert_ok(rdma_connect(pair.client, NULL));
	cancel_on_event(read_event, pair.listener->channel);
	return pair;
}

START_TEST(a_request_can_be_accepted_even_after_a_migration)
{
	struct pair pair = pair_with_returned_request();
	struct rdma_event_channel *old = pair.listener->channel;

	if (_i) {
		assert_ok(rdma_migrate_id(pair.listener, open_channel()));
		rdma_destroy_event_channel(old);
	}
	pair.server = take_request(pair.listener);
	create_qp(pair.server);
	pair_accept(&pair, NULL);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

START_TEST(a_request_is_rejected_when_its_listener_is_destroyed)
{
	struct pair pair = pair_with_returned_request();
	struct rdma_event_channel *channel = pair.listener->channel;

	destroy_id(pair.listener);
	expect_rejection(pair.client);
	assert_no_event(channel);
	rdma_destroy_event_channel(channel);
	close_id(pair.client);
}
END_TEST

START_TEST(a_join_is_reported_unless_the_group_is_left)
{
	union address group = parse_address("239.1.2.3", 0);
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);
	struct rdma_cm_event *event;

	assert_ok(rdma_join_multicast(id, &group.sa, NULL));
	cancel_on_event(read_event, id->channel);
	if (_i)
		expect_event(id, RDMA_CM_EVENT_MULTICAST_JOIN);
	assert_ok(rdma_leave_multicast(id, &group.sa));
	set_nonblocking(id->channel);
	assert_fails(rdma_get_cm_event(id->channel, &event), EAGAIN);
	close_id(id);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_injection_fixture(tests);
	tcase_add_loop_test(tests, the_next_reader_gets_the_event_in_its_place, 0, 4);
	tcase_add_test(tests, a_synchronous_call_is_resumed);
	tcase_add_loop_test(tests, a_request_can_be_accepted_even_after_a_migration, 0, 2);
	tcase_add_test(tests, a_request_is_rejected_when_its_listener_is_destroyed);
	tcase_add_loop_test(tests, a_join_is_reported_unless_the_group_is_left, 0, 2);
}

const struct test_suite cancellation_suite = { "cancellation", FABRIC_IB_CM, add_tests, false };
