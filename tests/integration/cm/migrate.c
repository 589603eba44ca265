// SPDX-License-Identifier: BSD-2-Clause
/* Moving an id to another channel. */
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "suites.h"

struct move {
	struct rdma_cm_id *id;
	struct rdma_event_channel *from, *to;
};

static struct move prepare_move(void)
{
	struct move move = { .id = open_id(RDMA_PS_TCP), .to = open_channel() };

	move.from = move.id->channel;
	return move;
}

static int migrate(void *argument)
{
	struct move *move = argument;

	return rdma_migrate_id(move->id, move->to);
}

static void close_move(struct move *move)
{
	destroy_id(move->id);
	rdma_destroy_event_channel(move->from);
	rdma_destroy_event_channel(move->to);
}

START_TEST(queued_and_later_events_go_to_the_new_channel)
{
	struct move move = prepare_move();

	start_resolving(move.id);
	await_queued_event(move.from);
	assert_ok(migrate(&move));
	ck_assert_ptr_eq(move.id->channel, move.to);
	assert_no_event(move.from);
	expect_event(move.id, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(move.id, RESOLVE_TIMEOUT_MS));
	expect_event(move.id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	close_move(&move);
}
END_TEST

START_TEST(migrate_waits_for_delivered_events)
{
	struct move move = prepare_move();
	struct rdma_cm_event *event;
	struct background call;

	start_resolving(move.id);
	event = take_event(move.from, RDMA_CM_EVENT_ADDR_RESOLVED);
	background_start(&call, migrate, &move);
	background_await_sleep(&call, SYS_futex);
	assert_ok(rdma_ack_cm_event(event));
	assert_ok(background_finish(&call));
	close_move(&move);
}
END_TEST

START_TEST(an_id_can_move_to_the_channel_it_is_on)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	start_resolving(id);
	assert_ok(rdma_migrate_id(id, id->channel));
	expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	close_id(id);
}
END_TEST

START_TEST(an_id_can_become_synchronous_and_return)
{
	struct move move = prepare_move();
	int channels = count_descriptors(CHANNEL_NODE);

	assert_ok(rdma_migrate_id(move.id, NULL));
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), channels + 1);
	assert_fails(rdma_migrate_id(move.id, NULL), EINVAL);
	start_resolving(move.id);
	assert_holds(move.id, RDMA_CM_EVENT_ADDR_RESOLVED);

	assert_ok(migrate(&move));
	ck_assert_ptr_null(move.id->event);
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), channels);
	assert_ok(rdma_resolve_route(move.id, RESOLVE_TIMEOUT_MS));
	expect_event(move.id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	close_move(&move);
}
END_TEST

START_TEST(a_child_can_move_before_it_is_accepted)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	pair_request(&pair, NULL);
	assert_ok(rdma_migrate_id(pair.server, open_channel()));
	pair_accept(&pair, NULL);
	pair_disconnect(&pair);
	assert_no_event(pair.listener->channel);
	close_id(pair.server);
	pair.server = NULL;
	pair_close(&pair);
}
END_TEST

START_TEST(a_listener_takes_its_queued_requests_along)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_event_channel *old = pair.listener->channel;

	assert_ok(rdma_connect(pair.client, NULL));
	await_queued_event(old);
	assert_ok(rdma_migrate_id(pair.listener, open_channel()));
	assert_no_event(old);
	rdma_destroy_event_channel(old);
	pair.server = take_request(pair.listener);
	create_qp(pair.server);
	pair_accept(&pair, NULL);
	pair_close(&pair);
}
END_TEST

START_TEST(a_failed_migrate_changes_and_leaks_nothing)
{
	struct move move = prepare_move();
	int descriptors = count_descriptors("");
	int fd = move.from->fd;

	/* The kernel cannot find the id on a descriptor that is not a channel. */
	move.from->fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	assert_fails(migrate(&move), EINVAL);
	assert_fails(rdma_migrate_id(move.id, NULL), EINVAL);
	assert_ok(close(move.from->fd));
	move.from->fd = fd;

	ck_assert_ptr_eq(move.id->channel, move.from);
	ck_assert_int_eq(count_descriptors(""), descriptors);
	start_resolving(move.id);
	expect_event(move.id, RDMA_CM_EVENT_ADDR_RESOLVED);
	close_move(&move);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, queued_and_later_events_go_to_the_new_channel);
	tcase_add_test(tests, migrate_waits_for_delivered_events);
	tcase_add_test(tests, an_id_can_move_to_the_channel_it_is_on);
	tcase_add_test(tests, an_id_can_become_synchronous_and_return);
	tcase_add_test(tests, a_child_can_move_before_it_is_accepted);
	tcase_add_test(tests, a_listener_takes_its_queued_requests_along);
	tcase_add_test(tests, a_failed_migrate_changes_and_leaks_nothing);
}

const struct test_suite migrate_suite = {
	.name = "migrate",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
