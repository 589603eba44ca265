// SPDX-License-Identifier: BSD-2-Clause
/* rdma_write_cm_event(). The newest kernel has a command for it, and the default one has none. */
#include <sys/syscall.h>

#include "kernel_objects.h"
#include "suites.h"

static int write_event(struct rdma_cm_id *id, uint64_t arg)
{
	return rdma_write_cm_event(id, RDMA_CM_EVENT_USER, 0, arg);
}

static void expect_user_event(struct rdma_cm_id *id, uint64_t arg)
{
	struct rdma_cm_event *event = take_event(id->channel, RDMA_CM_EVENT_USER);

	ck_assert_ptr_eq(event->id, id);
	ck_assert_uint_eq(event->param.arg, arg);
	assert_ok(rdma_ack_cm_event(event));
}

START_TEST(an_event_is_readable_at_once_and_leaves_nothing_behind)
{
	const uint64_t arg = 0xfedcba9876543210;
	struct rdma_cm_id *id = create_id(_i ? NULL : open_channel(), RDMA_PS_TCP);
	const int kernel_ids = count_kernel_ids();
	const int channels = count_descriptors(CHANNEL_NODE);
	struct rdma_cm_event *event;

	assert_ok(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, -7, arg));
	require(is_readable(id->channel->fd, 0), "the channel is not readable");
	event = take_event(id->channel, RDMA_CM_EVENT_USER);
	ck_assert(event->id == id && !event->listen_id && !id->verbs);
	ck_assert_int_eq(event->status, -7);
	ck_assert_uint_eq(event->param.arg, arg);
	assert_ok(rdma_ack_cm_event(event));

	assert_no_event(id->channel);
	ck_assert_int_eq(count_kernel_ids(), kernel_ids);
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), channels);
	(_i ? destroy_id : close_id)(id);
}
END_TEST

START_TEST(events_keep_their_place_among_the_kernels)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct rdma_cm_id *other = create_id(id->channel, RDMA_PS_UDP);

	start_resolving(id);
	await_queued_event(id->channel);
	for (uint64_t arg = 0; arg < 10; arg++)
		assert_ok(write_event(arg % 2 ? other : id, arg));
	expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	for (uint64_t arg = 0; arg < 10; arg++)
		expect_user_event(arg % 2 ? other : id, arg);
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	destroy_id(other);
	close_id(id);
}
END_TEST

START_TEST(other_types_and_unaccepted_ids_are_refused)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	assert_fails(write_event(NULL, 0), EINVAL);
	assert_fails(rdma_write_cm_event(pair.client, RDMA_CM_EVENT_INTERNAL, 0, 0), EINVAL);
	assert_fails(rdma_write_cm_event(pair.client, RDMA_CM_EVENT_ESTABLISHED, 0, 0), EINVAL);
	pair_request(&pair, NULL);
	assert_fails(write_event(pair.server, 0), EINVAL);
	pair_accept(&pair, NULL);
	assert_ok(write_event(pair.server, 1));
	expect_user_event(pair.server, 1);
	assert_message_passes(pair.client, pair.server);
	pair_close(&pair);
}
END_TEST

static int read_user_event(void *argument)
{
	struct rdma_cm_id *id = argument;
	struct rdma_cm_event *event;

	assert_ok(rdma_get_cm_event(id->channel, &event));
	require(event->id == id && event->event == RDMA_CM_EVENT_USER, "another event came");
	return rdma_ack_cm_event(event);
}

START_TEST(an_event_wakes_a_reader)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct background reader;

	background_start(&reader, read_user_event, id);
	background_await_sleep(&reader, SYS_write);
	assert_ok(write_event(id, 0));
	assert_ok(background_finish(&reader));
	close_id(id);
}
END_TEST

static int destroy(void *id)
{
	return rdma_destroy_id(id);
}

START_TEST(a_destroy_drops_unread_events_and_waits_for_read_ones)
{
	struct rdma_event_channel *channel = open_channel();
	const int kernel_ids = count_kernel_ids();
	struct rdma_cm_id *id = create_id(channel, RDMA_PS_TCP);
	struct rdma_cm_event *event;
	struct background destroyer;

	assert_ok(write_event(id, 1));
	assert_ok(write_event(id, 2));
	event = take_event(channel, RDMA_CM_EVENT_USER);
	background_start(&destroyer, destroy, id);
	background_await_sleep(&destroyer, SYS_futex);
	assert_ok(rdma_ack_cm_event(event));
	assert_ok(background_finish(&destroyer));
	assert_no_event(channel);
	ck_assert_int_eq(count_kernel_ids(), kernel_ids);
	rdma_destroy_event_channel(channel);
}
END_TEST

START_TEST(unread_events_migrate_in_order)
{
	struct rdma_event_channel *old = open_channel();
	struct rdma_cm_id *id = create_id(old, RDMA_PS_TCP);

	for (uint64_t arg = 0; arg < 3; arg++)
		assert_ok(write_event(id, arg));
	assert_ok(rdma_migrate_id(id, open_channel()));
	assert_no_event(old);
	rdma_destroy_event_channel(old);
	for (uint64_t arg = 0; arg < 3; arg++)
		expect_user_event(id, arg);
	close_id(id);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, an_event_is_readable_at_once_and_leaves_nothing_behind, 0, 2);
	tcase_add_test(tests, events_keep_their_place_among_the_kernels);
	tcase_add_test(tests, other_types_and_unaccepted_ids_are_refused);
	tcase_add_test(tests, an_event_wakes_a_reader);
	tcase_add_test(tests, a_destroy_drops_unread_events_and_waits_for_read_ones);
	tcase_add_test(tests, unread_events_migrate_in_order);
}

const struct test_suite user_events_suite = { "user_events", FABRIC_DEVICES, add_tests, false };
