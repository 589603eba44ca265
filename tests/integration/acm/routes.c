// SPDX-License-Identifier: BSD-2-Clause
/* rdma_resolve_route() towards the peer. A path's traffic class tells who supplied it. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helpers.h"
#include "mock.h"
#include "suites.h"

#define FROM_KERNEL 0
#define FROM_MOCK   0x5c
#define AT_A_TIME   8
#define MANY	    100
/* The kernel gets the caller's time-out too, and has to succeed within it. */
#define CALLER_MS 1500
/* No other test resolves a route to it. */
#define UNCACHED_PORT 7399

static union address peer_address(void)
{
	return parse_address(test_variable("PEER_ADDR"), SERVICE_PORT);
}

static struct rdma_cm_id *addressed_id(struct rdma_event_channel *channel)
{
	struct rdma_cm_id *id = create_id(channel, RDMA_PS_TCP);

	resolve_address(id, peer_address());
	return id;
}

static struct ibv_path_record path_to_peer(void)
{
	return (struct ibv_path_record){
		.sgid = gid_of(""),
		.dgid = gid_of("PEER_"),
		.slid = htobe16(0x11),
		.dlid = htobe16(0x22),
		.tclass = FROM_MOCK,
		.reversible_numpath = IBV_PATH_RECORD_REVERSIBLE,
		.pkey = htobe16(0xffff),
		.mtu = 0x80 | IBV_MTU_1024,
	};
}

static void assert_route_is(const struct rdma_cm_id *id, int origin)
{
	const union ibv_gid peer = gid_of("PEER_");

	require(id->route.num_paths == 1, "the id has %d paths", id->route.num_paths);
	ck_assert_int_eq(id->route.path_rec->traffic_class, origin);
	ck_assert_mem_eq(&id->route.path_rec->dgid, &peer, sizeof(peer));
}

/* Also checks that the event is the only one, and that the library's thread ends. */
static void expect_route_and_close(struct rdma_cm_id *id, int origin)
{
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	assert_route_is(id, origin);
	await_single_thread();
	assert_no_event(id->channel);
	close_id(id);
}

/* Returns an id whose rdma_resolve_route() has returned while the mock still holds the request. */
static struct rdma_cm_id *waiting_id(struct message *request)
{
	struct rdma_cm_id *id = addressed_id(open_channel());

	mock_start(UNIX_SOCKET);
	assert_ok(rdma_resolve_route(id, LONG_TIMEOUT_MS));
	*request = mock_take();
	assert_no_event(id->channel);
	return id;
}

START_TEST(an_asynchronous_id_does_not_wait_for_the_answer)
{
	struct message request;
	struct rdma_cm_id *id = waiting_id(&request);
	const long queries = fabric_counter("path_queries");

	assert_entry_names(&request.entries[0], ENTRY_SOURCE,
			   fabric_address(FIRST_DEVICE, AF_INET));
	assert_entry_names(&request.entries[1], ENTRY_DESTINATION, peer_address());
	ck_assert_int_eq(count_threads(), 2);
	assert_fails(rdma_resolve_route(id, LONG_TIMEOUT_MS), EINVAL);
	mock_answer(&request, path_to_peer());
	expect_route_and_close(id, FROM_MOCK);
	ck_assert_int_eq(fabric_counter("path_queries"), queries);
}
END_TEST

START_TEST(the_question_names_the_partition_of_the_source)
{
	union address source = fabric_address(FIRST_DEVICE, AF_IB);
	union address destination = fabric_address(OTHER_DEVICE, AF_IB);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct ibv_path_record path = path_to_peer();
	struct message request;

	source.sib.sib_pkey = path.pkey = htobe16(0x8001);
	assert_ok(rdma_resolve_addr(id, &source.sa, &destination.sa, LONG_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	mock_start(UNIX_SOCKET);
	assert_ok(rdma_resolve_route(id, LONG_TIMEOUT_MS));
	request = mock_take();
	ck_assert_uint_eq(request.entries[0].path.pkey, path.pkey);
	mock_answer(&request, path);
	expect_route_and_close(id, FROM_MOCK);
}
END_TEST

static int resolve_with_long_timeout(void *id)
{
	return rdma_resolve_route(id, LONG_TIMEOUT_MS);
}

START_TEST(a_synchronous_id_waits_in_its_own_thread)
{
	struct rdma_cm_id *id = addressed_id(NULL);
	struct background call;
	struct message request;

	mock_start(TCP_SOCKET);
	background_start(&call, resolve_with_long_timeout, id);
	request = mock_take();
	ck_assert(!call.returned);
	ck_assert_int_eq(count_threads(), 2);
	if (_i)
		mock_answer(&request, path_to_peer());
	else
		mock_refuse(&request);
	assert_ok(background_finish(&call));
	assert_route_is(id, _i ? FROM_MOCK : FROM_KERNEL);
	destroy_id(id);
}
END_TEST

START_TEST(with_no_daemon_no_thread_starts)
{
	struct rdma_cm_id *id = addressed_id(open_channel());
	const long queries = fabric_counter("path_queries");

	assert_ok(rdma_resolve_route(id, LONG_TIMEOUT_MS));
	ck_assert_int_eq(count_threads(), 1);
	expect_route_and_close(id, FROM_KERNEL);
	ck_assert_int_eq(fabric_counter("path_queries"), queries + 1);
}
END_TEST

START_TEST(an_absent_daemon_is_sought_again_only_for_a_path_that_is_not_cached)
{
	struct rdma_cm_id *first = addressed_id(open_channel());
	struct rdma_cm_id *cached = addressed_id(open_channel());
	struct rdma_cm_id *other = open_id(RDMA_PS_TCP);
	struct rdma_cm_id *last = addressed_id(open_channel());
	struct message request;

	assert_ok(setenv("RDMACM_PATH_CACHE_MS", "600000", 1));
	assert_ok(rdma_resolve_route(first, LONG_TIMEOUT_MS));
	expect_route_and_close(first, FROM_KERNEL);

	mock_start(UNIX_SOCKET);
	assert_ok(rdma_resolve_route(cached, LONG_TIMEOUT_MS));
	ck_assert(mock_is_idle());
	expect_route_and_close(cached, FROM_KERNEL);

	resolve_address(other, parse_address(test_variable("PEER_ADDR"), UNCACHED_PORT));
	assert_ok(rdma_resolve_route(other, LONG_TIMEOUT_MS));
	request = mock_take();
	mock_answer(&request, path_to_peer());
	expect_route_and_close(other, FROM_MOCK);

	/* Once the library has found the daemon, it asks the daemon before the cache. */
	assert_ok(rdma_resolve_route(last, LONG_TIMEOUT_MS));
	request = mock_take();
	mock_answer(&request, path_to_peer());
	expect_route_and_close(last, FROM_MOCK);
}
END_TEST

enum mishap {
	REFUSAL,
	HANG_UP,
	WRONG_TRANSACTION,
	WRONG_PORT,
	ONE_WAY_PATH,
	MISHAPS,
};

START_TEST(the_kernel_resolves_after_a_useless_answer)
{
	struct message request;
	struct rdma_cm_id *id = waiting_id(&request);
	struct message reply = reply_to(&request);

	add_path(&reply, PATH_FLAGS, path_to_peer());
	reply.status = _i == REFUSAL;
	reply.transaction += _i == WRONG_TRANSACTION;
	if (_i == WRONG_PORT)
		reply.entries[0].path.sgid = gid_of("PORT2_");
	if (_i == ONE_WAY_PATH)
		reply.entries[0].flags = IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_OUTBOUND;
	if (_i == HANG_UP)
		mock_hang_up(&request);
	else
		mock_send(&reply);
	expect_route_and_close(id, FROM_KERNEL);
}
END_TEST

START_TEST(the_callers_time_out_bounds_the_wait)
{
	struct rdma_cm_id *id = addressed_id(_i ? open_channel() : NULL);
	const int64_t start = now_ms();

	mock_start(UNIX_SOCKET);
	assert_ok(rdma_resolve_route(id, CALLER_MS));
	if (_i) {
		expect_route_and_close(id, FROM_KERNEL);
	} else {
		assert_route_is(id, FROM_KERNEL);
		destroy_id(id);
	}
	ck_assert_int_ge(now_ms() - start, CALLER_MS);
	ck_assert_int_lt(now_ms() - start, WAIT_LIMIT_MS);
}
END_TEST

static void start_many(struct rdma_event_channel *channel, struct rdma_cm_id **ids, int count)
{
	for (int i = 0; i < count; i++)
		ids[i] = addressed_id(channel);
	for (int i = 0; i < count; i++)
		assert_ok(rdma_resolve_route(ids[i], LONG_TIMEOUT_MS));
}

static void finish_many(struct rdma_event_channel *channel, int count, int origin)
{
	for (int i = 0; i < count; i++) {
		struct rdma_cm_event *event = take_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
		struct rdma_cm_id *id = event->id;

		assert_route_is(id, origin);
		assert_ok(rdma_ack_cm_event(event));
		destroy_id(id);
	}
	await_single_thread();
	rdma_destroy_event_channel(channel);
}

START_TEST(many_lookups_share_one_thread_and_take_turns)
{
	struct rdma_event_channel *channel = open_channel();
	struct message held[AT_A_TIME];
	struct rdma_cm_id *ids[MANY];

	mock_start(_i);
	start_many(channel, ids, MANY);
	for (int i = 0; i < AT_A_TIME; i++)
		held[i] = mock_take();
	ck_assert_int_eq(count_threads(), 2);
	assert_no_event(channel);

	/* The remaining requests are answered ahead of those that the mock still holds. */
	for (int i = AT_A_TIME; i < MANY; i++) {
		mock_answer(&held[0], path_to_peer());
		held[0] = mock_take();
	}
	for (int i = 0; i < AT_A_TIME; i++)
		mock_answer(&held[i], path_to_peer());
	finish_many(channel, MANY, FROM_MOCK);
	ck_assert_int_eq(mock_connections() - mock_withdrawals(), AT_A_TIME);
}
END_TEST

START_TEST(a_lookup_that_waits_its_turn_keeps_its_own_limit)
{
	struct rdma_event_channel *channel = open_channel();
	struct rdma_cm_id *last = addressed_id(open_channel());
	struct rdma_cm_id *ids[AT_A_TIME];

	mock_start(UNIX_SOCKET);
	start_many(channel, ids, AT_A_TIME);
	set_acm_timeout(100);
	assert_ok(rdma_resolve_route(last, LONG_TIMEOUT_MS));
	expect_event(last, RDMA_CM_EVENT_ROUTE_RESOLVED);
	assert_route_is(last, FROM_KERNEL);
	close_id(last);
	assert_no_event(channel);
	mock_stop();
	finish_many(channel, AT_A_TIME, FROM_KERNEL);
}
END_TEST

START_TEST(an_id_may_be_destroyed_meanwhile)
{
	struct message request;
	struct rdma_cm_id *id = waiting_id(&request);
	struct rdma_cm_id *successor;

	/* The new id gets the old one's descriptor and handle. */
	close_id(id);
	successor = addressed_id(open_channel());
	if (_i)
		mock_answer(&request, path_to_peer());
	else
		mock_refuse(&request);
	await_single_thread();
	assert_no_event(successor->channel);
	mock_stop();
	assert_ok(rdma_resolve_route(successor, LONG_TIMEOUT_MS));
	expect_route_and_close(successor, FROM_KERNEL);
}
END_TEST

static void change_channel(struct rdma_cm_id *id)
{
	struct rdma_event_channel *old = id->channel;

	assert_ok(rdma_migrate_id(id, open_channel()));
	assert_no_event(old);
	rdma_destroy_event_channel(old);
}

START_TEST(an_id_may_be_migrated_meanwhile)
{
	struct message request;
	struct rdma_cm_id *id = waiting_id(&request);

	change_channel(id);
	mock_answer(&request, path_to_peer());
	expect_route_and_close(id, FROM_MOCK);
}
END_TEST

START_TEST(a_path_set_meanwhile_ends_the_matter)
{
	struct ibv_path_data own = { .flags = PATH_FLAGS, .path = path_to_peer() };
	struct message request;
	struct rdma_cm_id *id = waiting_id(&request);

	own.path.tclass = FROM_MOCK + 1;
	assert_ok(rdma_set_option(id, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &own, sizeof(own)));
	mock_answer(&request, path_to_peer());
	await_single_thread();
	expect_route_and_close(id, own.path.tclass);
}
END_TEST

START_TEST(a_child_starts_a_thread_of_its_own)
{
	struct message request;
	struct message childs;
	struct rdma_cm_id *id = waiting_id(&request);
	const pid_t child = fork();

	if (!child) {
		struct rdma_cm_id *own = addressed_id(open_channel());

		assert_ok(rdma_resolve_route(own, LONG_TIMEOUT_MS));
		expect_route_and_close(own, FROM_MOCK);
		_exit(0);
	}
	childs = mock_take();
	mock_answer(&childs, path_to_peer());
	await_clean_exit(child);
	assert_no_event(id->channel);
	mock_refuse(&request);
	expect_route_and_close(id, FROM_KERNEL);
}
END_TEST

/* Returns an id whose ROUTE_ERROR is queued and not yet read. */
static struct rdma_cm_id *refused_id(void)
{
	struct message request;
	struct rdma_cm_id *id = waiting_id(&request);

	refuse_next_route_query(ENOMEM);
	mock_stop();
	await_single_thread();
	require(is_readable(id->channel->fd, WAIT_LIMIT_MS), "the refusal gave no event");
	return id;
}

START_TEST(a_refused_fallback_is_an_event_and_can_be_retried)
{
	struct rdma_cm_id *id = refused_id();

	if (_i)
		change_channel(id);
	expect_status(id, RDMA_CM_EVENT_ROUTE_ERROR, -ENOMEM);
	assert_no_event(id->channel);
	assert_ok(rdma_resolve_route(id, LONG_TIMEOUT_MS));
	expect_route_and_close(id, FROM_KERNEL);
}
END_TEST

START_TEST(an_unread_refusal_goes_with_its_id)
{
	struct rdma_cm_id *id = refused_id();
	struct rdma_event_channel *channel = id->channel;

	destroy_id(id);
	assert_no_event(channel);
	rdma_destroy_event_channel(channel);
}
END_TEST

static int destroy(void *id)
{
	return rdma_destroy_id(id);
}

START_TEST(destroying_awaits_the_refusals_acknowledgement)
{
	struct rdma_cm_id *id = refused_id();
	struct rdma_event_channel *channel = id->channel;
	struct rdma_cm_event *event = take_event(channel, RDMA_CM_EVENT_ROUTE_ERROR);
	struct background call;

	background_start(&call, destroy, id);
	background_await_sleep(&call, SYS_futex);
	assert_ok(rdma_ack_cm_event(event));
	assert_ok(background_finish(&call));
	rdma_destroy_event_channel(channel);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_unchecked_fixture(tests, connect_peer, NULL);
	tcase_add_checked_fixture(tests, await_single_thread, NULL);
	add_mock_fixture(tests);
	tcase_add_test(tests, an_asynchronous_id_does_not_wait_for_the_answer);
	tcase_add_test(tests, the_question_names_the_partition_of_the_source);
	tcase_add_loop_test(tests, a_synchronous_id_waits_in_its_own_thread, 0, 2);
	tcase_add_test(tests, with_no_daemon_no_thread_starts);
	tcase_add_test(tests, an_absent_daemon_is_sought_again_only_for_a_path_that_is_not_cached);
	tcase_add_loop_test(tests, the_kernel_resolves_after_a_useless_answer, 0, MISHAPS);
	tcase_add_loop_test(tests, the_callers_time_out_bounds_the_wait, 0, 2);
	tcase_add_loop_test(tests, many_lookups_share_one_thread_and_take_turns, 0, TRANSPORTS);
	tcase_add_test(tests, a_lookup_that_waits_its_turn_keeps_its_own_limit);
	tcase_add_loop_test(tests, an_id_may_be_destroyed_meanwhile, 0, 2);
	tcase_add_test(tests, an_id_may_be_migrated_meanwhile);
	tcase_add_test(tests, a_path_set_meanwhile_ends_the_matter);
	/* The checkers cannot follow a fork from a process with threads. */
	if (!is_instrumented())
		tcase_add_test(tests, a_child_starts_a_thread_of_its_own);
	tcase_add_loop_test(tests, a_refused_fallback_is_an_event_and_can_be_retried, 0, 2);
	tcase_add_test(tests, an_unread_refusal_goes_with_its_id);
	tcase_add_test(tests, destroying_awaits_the_refusals_acknowledgement);
}

const struct test_suite routes_suite = { "routes", FABRIC_INFINIBAND, add_tests, false };
