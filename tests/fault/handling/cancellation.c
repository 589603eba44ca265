// SPDX-License-Identifier: BSD-2-Clause
/*
 * Threads that are cancelled inside the library. A lock left held would hang the next call on the
 * id, the fixture finds descriptors left open, and LeakSanitizer finds memory.
 */
#include <rdma/rdma_verbs.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stall.h"

static void assert_ends_cancelled(struct background *job)
{
	void *result;

	assert_ok(pthread_join(job->thread, &result));
	require(result == PTHREAD_CANCELED, "the call returned %d", job->result);
}

static void cancel(struct background *job)
{
	assert_ok(pthread_cancel(job->thread));
	assert_ends_cancelled(job);
}

static void cancel_in(long system_call, int (*call)(void *argument), void *argument)
{
	struct background job;

	background_start(&job, call, argument);
	background_await_sleep(&job, system_call);
	cancel(&job);
}

START_TEST(a_cancelled_synchronous_call_is_resumed)
{
	struct stall stall;

	stall_prepare(&stall, _i, FIRST_DEVICE);
	set_deadline(stall.id, DISTANT_MS);
	cancel_in(SYS_poll, stall_call, &stall);
	set_deadline(stall.id, 0);
	cancel_in(SYS_write, stall_call, &stall);
	stall_start(&stall, SYS_write);
	stall_complete(&stall);
	stall_close(&stall);
}
END_TEST

START_TEST(an_id_can_be_destroyed_after_its_call_was_cancelled)
{
	struct stall stall;

	stall_prepare(&stall, _i, FIRST_DEVICE);
	cancel_in(SYS_write, stall_call, &stall);
	stall_close(&stall);
}
END_TEST

START_TEST(a_listener_goes_on_when_some_of_its_threads_are_cancelled)
{
	struct background first;
	struct stall stall;

	stall_prepare(&stall, STALL_GET_REQUEST, FIRST_DEVICE);
	background_start(&first, get_and_destroy_request, stall.id);
	background_await_sleep(&first, SYS_write);
	cancel_in(SYS_futex, get_and_destroy_request, stall.id);
	stall_start(&stall, SYS_futex);
	cancel(&first);
	stall_complete(&stall);
	stall_close(&stall);
}
END_TEST

static int read_for_ever(void *channel)
{
	struct rdma_cm_event *event;

	while (!rdma_get_cm_event(channel, &event))
		assert_ok(rdma_ack_cm_event(event));
	return -1;
}

START_TEST(a_channel_works_after_its_reader_was_cancelled)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	cancel_in(SYS_write, read_for_ever, id->channel);
	resolve_address(id, fabric_address(FIRST_DEVICE, AF_INET));
	close_id(id);
}
END_TEST

/* An event that the kernel has counted, and the library has not, would hang the destroy. */
START_TEST(a_reader_can_be_cancelled_just_as_an_event_arrives)
{
	struct rdma_event_channel *channel = open_channel();

	for (int i = 0; i < 40; i++) {
		struct rdma_cm_id *id = create_id(channel, RDMA_PS_TCP);
		struct background reader;

		background_start(&reader, read_for_ever, channel);
		background_await_sleep(&reader, SYS_write);
		start_resolving(id);
		for (int pause = 0; pause < i % 4; pause++)
			sched_yield();
		cancel(&reader);
		destroy_id(id);
	}
	rdma_destroy_event_channel(channel);
}
END_TEST

START_TEST(a_cancelled_destroy_ends_with_the_last_acknowledgement)
{
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);
	struct rdma_cm_event *event;

	assert_ok(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, 0, 0));
	event = take_event(id->channel, RDMA_CM_EVENT_USER);
	cancel_in(SYS_futex, destroy_given_id, id);
	/* The id's own channel shows how long it lives. */
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), 1);
	assert_ok(rdma_ack_cm_event(event));
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), 0);
}
END_TEST

START_TEST(a_cancelled_migration_has_moved_the_id)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct rdma_event_channel *channel = id->channel;
	struct rdma_cm_event *event;

	start_resolving(id);
	event = take_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	cancel_in(SYS_futex, make_synchronous, id);
	assert_ok(rdma_ack_cm_event(event));
	rdma_destroy_event_channel(channel);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	assert_holds(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	destroy_id(id);
}
END_TEST

static int leave_group(void *id)
{
	union address group = group_address();

	return rdma_leave_multicast(id, &group.sa);
}

START_TEST(a_cancelled_leave_has_left_the_group)
{
	struct rdma_cm_id *id = open_on_device(RDMA_PS_UDP);
	union address group = group_address();
	struct rdma_cm_event *event;

	create_qp(id);
	assert_ok(rdma_join_multicast(id, &group.sa, NULL));
	event = take_event(id->channel, RDMA_CM_EVENT_MULTICAST_JOIN);
	cancel_in(SYS_futex, leave_group, id);
	assert_ok(rdma_ack_cm_event(event));
	assert_fails(leave_group(id), EADDRNOTAVAIL);
	close_id(id);
}
END_TEST

static int await_receive(void *id)
{
	struct ibv_wc completion;

	return rdma_get_recv_comp(id, &completion);
}

START_TEST(a_connection_works_after_a_cancelled_wait_for_a_completion)
{
	struct pair pair = pair_connect(AF_INET);

	cancel_in(SYS_read, await_receive, pair.server);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

static int look_up(void *unused)
{
	const struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP };
	struct rdma_addrinfo *info;
	const int ret =
		rdma_getaddrinfo(fabric_address_text(FIRST_DEVICE, AF_INET), "7471", &hints, &info);

	(void)unused;
	if (!ret)
		rdma_freeaddrinfo(info);
	return ret;
}

static int look_up_on_id(void *id)
{
	const struct rdma_addrinfo hints = { .ai_port_space = RDMA_PS_TCP };

	return rdma_resolve_addrinfo(id, fabric_address_text(FIRST_DEVICE, AF_INET), "7471",
				     &hints);
}

START_TEST(a_lookup_can_be_cancelled_while_ibacm_is_silent)
{
	const int acm = start_silent_acm();
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);

	cancel_in(SYS_poll, look_up, NULL);
	/* The first request is still unread, so this lookup waits for its turn. */
	cancel_in(SYS_futex, look_up_on_id, id);
	stop_silent_acm(acm);
	assert_ok(look_up_on_id(id));
	destroy_id(id);
}
END_TEST

static int find_route(void *id)
{
	return rdma_resolve_route(id, DISTANT_MS);
}

static int create_endpoint(void *address)
{
	struct rdma_addrinfo info = {
		.ai_port_space = RDMA_PS_TCP,
		.ai_dst_addr = address,
		.ai_dst_len = address_size(address),
	};
	struct rdma_cm_id *id;

	return rdma_create_ep(&id, &info, NULL, NULL);
}

START_TEST(a_route_can_be_resolved_after_a_cancelled_wait_for_ibacm)
{
	const int acm = start_silent_acm();
	struct rdma_cm_id *id = create_id(NULL, RDMA_PS_TCP);

	resolve_address(id, fabric_address(FIRST_DEVICE, AF_INET));
	cancel_in(SYS_poll, find_route, id);
	stop_silent_acm(acm);
	assert_ok(find_route(id));
	destroy_id(id);
}
END_TEST

/* The cancellation takes effect at the first point that allows it. */
static int create_endpoint_doomed(void *address)
{
	assert_ok(pthread_cancel(pthread_self()));
	return create_endpoint(address);
}

START_TEST(a_cancelled_create_ep_leaves_nothing)
{
	union address address = fabric_address(FIRST_DEVICE, AF_INET);
	struct background job;

	background_start(&job, create_endpoint_doomed, &address);
	assert_ends_cancelled(&job);
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), 0);
}
END_TEST

/* None of these calls waits, so none may be cut off half way. */
static int work_doomed(void *finished)
{
	union address loopback = parse_address("127.0.0.1", 7471);
	struct rdma_cm_id *listener;
	struct rdma_cm_id *client;

	assert_ok(pthread_cancel(pthread_self()));
	rdma_free_devices(rdma_get_devices(NULL));
	listener = open_on_device(RDMA_PS_TCP);
	create_qp(listener);
	assert_ok(rdma_listen(listener, 0));
	client = open_id(RDMA_PS_TCP);
	assert_ok(rdma_resolve_addr(client, NULL, &loopback.sa, RESOLVE_TIMEOUT_MS));
	assert_ok(rdma_write_cm_event(listener, RDMA_CM_EVENT_USER, 0, 0));
	assert_ok(rdma_migrate_id(listener, listener->channel));
	assert_ok(look_up(NULL));
	close_id(client);
	close_id(listener);
	*(bool *)finished = true;
	pthread_testcancel();
	return 0;
}

START_TEST(calls_that_do_not_wait_are_not_cancelled)
{
	struct background job;
	bool finished = false;

	background_start(&job, work_doomed, &finished);
	assert_ends_cancelled(&job);
	ck_assert(finished);
	assert_library_works();
}
END_TEST

static void add_tests(TCase *tests)
{
	add_descriptor_check(tests);
	add_for_each_stall(tests, a_cancelled_synchronous_call_is_resumed);
	add_for_each_stall(tests, an_id_can_be_destroyed_after_its_call_was_cancelled);
	tcase_add_test(tests, a_listener_goes_on_when_some_of_its_threads_are_cancelled);
	tcase_add_test(tests, a_channel_works_after_its_reader_was_cancelled);
	tcase_add_test(tests, a_reader_can_be_cancelled_just_as_an_event_arrives);
	tcase_add_test(tests, a_cancelled_destroy_ends_with_the_last_acknowledgement);
	tcase_add_test(tests, a_cancelled_migration_has_moved_the_id);
	tcase_add_test(tests, a_connection_works_after_a_cancelled_wait_for_a_completion);
	tcase_add_test(tests, a_lookup_can_be_cancelled_while_ibacm_is_silent);
	tcase_add_test(tests, a_cancelled_create_ep_leaves_nothing);
	tcase_add_test(tests, calls_that_do_not_wait_are_not_cancelled);
	if (fabric_has(FABRIC_IB_CM))
		tcase_add_test(tests, a_cancelled_leave_has_left_the_group);
	if (fabric_has(FABRIC_INFINIBAND))
		tcase_add_test(tests, a_route_can_be_resolved_after_a_cancelled_wait_for_ibacm);
}

const struct test_suite cancellation_suite = {
	.name = "cancellation",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
