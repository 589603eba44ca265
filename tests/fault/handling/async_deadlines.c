// SPDX-License-Identifier: BSD-2-Clause
/* Deadlines of asynchronous ids. The test plays the peer, which answers late or never. */
#include <stdlib.h>

#include "stall.h"

#define SHORT_MS   40
#define SHORT_TEXT "40"
#define THREAD	   "rdmacm-deadline"
#define VARIABLE   "RDMACM_TIMEOUT_MS"

static const enum rdma_cm_event_type timeout_events[STALL_KINDS] = {
	[STALL_CONNECT] = RDMA_CM_EVENT_UNREACHABLE,
	[STALL_ACCEPT] = RDMA_CM_EVENT_UNREACHABLE,
	[STALL_DISCONNECT] = RDMA_CM_EVENT_DISCONNECTED,
	[STALL_DATAGRAM_CONNECT] = RDMA_CM_EVENT_UNREACHABLE,
	[STALL_RESOLVE_ADDR] = RDMA_CM_EVENT_ADDR_ERROR,
};

static struct rdma_event_channel *channel;
static atomic_int expiries;

/* Only the trace tells a deadline from the kernel's own, later time-out. */
static void count_expiry(void *unused, enum rdma_log_level level, const void *id,
			 const char *message)
{
	(void)unused;
	(void)level;
	(void)id;
	if (strstr(message, "deadline of " SHORT_TEXT " ms has passed"))
		expiries++;
}

static void expect_timeout(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	const int before = expiries;

	expect_status(id, type, -ETIMEDOUT);
	ck_assert_int_eq(expiries, before + 1);
}

static void prepare(struct stall *stall, enum stall_kind kind)
{
	stall_prepare(stall, kind, FIRST_DEVICE);
	assert_ok(rdma_migrate_id(stall->id, channel));
}

static void time_out(struct stall *stall, enum stall_kind kind)
{
	int64_t began;

	stall_prepare(stall, kind, FIRST_DEVICE);
	set_deadline(stall->id, SHORT_MS);
	began = now_ms();
	/* On a busy host the deadline could stop Soft-iWARP before it has sent the request. */
	if (fabric_has(FABRIC_IWARP)) {
		set_nonblocking(stall->id->channel);
		assert_fails(stall_call(stall), EAGAIN);
	}
	assert_ok(rdma_migrate_id(stall->id, channel));
	if (!fabric_has(FABRIC_IWARP))
		assert_ok(stall_call(stall));
	expect_timeout(stall->id, timeout_events[kind]);
	ck_assert_int_ge(now_ms() - began, SHORT_MS);
}

/* Waits for the kernel's next event, which the program must not see. */
static void absorb_late_event(void)
{
	struct rdma_cm_event *event;

	await_queued_event(channel);
	set_nonblocking(channel);
	while (!rdma_get_cm_event(channel, &event)) {
		ck_assert_int_eq(event->event, RDMA_CM_EVENT_TIMEWAIT_EXIT);
		assert_ok(rdma_ack_cm_event(event));
	}
	ck_assert_int_eq(errno, EAGAIN);
}

static void accept_request(struct pair *pair)
{
	pair->server = take_request(pair->listener);
	create_qp(pair->server);
	assert_ok(rdma_accept(pair->server, NULL));
}

START_TEST(an_operation_ends_in_its_usual_event_and_the_thread_ends_too)
{
	struct stall stall;

	time_out(&stall, _i);
	await_no_thread_named(THREAD);
	assert_no_event(channel);
	stall_close(&stall);
}
END_TEST

/* The dummy link drops what it is given. Soft-iWARP waits for its TCP peer inside the command. */
START_TEST(a_connect_to_a_dead_node_ends)
{
	struct rdma_cm_id *id = create_id(channel, RDMA_PS_TCP);

	shell("ip neighbour replace 192.0.2.77 lladdr 02:00:00:00:00:77 dev $RDMA_TEST_NETDEV");
	resolve_route(id, silent_address(FIRST_DEVICE));
	create_qp(id);
	set_deadline(id, SHORT_MS);
	assert_ok(rdma_connect(id, NULL));
	expect_timeout(id, RDMA_CM_EVENT_UNREACHABLE);
	destroy_id(id);
	shell("ip neighbour delete 192.0.2.77 dev $RDMA_TEST_NETDEV");
}
END_TEST

START_TEST(a_peer_that_accepts_too_late_is_sent_away)
{
	struct stall stall;

	time_out(&stall, STALL_CONNECT);
	accept_request(&stall.pair);
	absorb_late_event();
	if (fabric_has(FABRIC_IB_CM)) {
		expect_status(stall.pair.server, RDMA_CM_EVENT_REJECTED, REJECT_BY_CONSUMER);
	} else {
		expect_event(stall.pair.server, RDMA_CM_EVENT_ESTABLISHED);
		assert_ok(rdma_ack_cm_event(take_event(stall.channel, RDMA_CM_EVENT_DISCONNECTED)));
	}
	stall_close(&stall);
}
END_TEST

START_TEST(a_late_rejection_is_hidden)
{
	struct stall stall;

	time_out(&stall, _i ? STALL_DATAGRAM_CONNECT : STALL_CONNECT);
	stall.pair.server = take_request(stall.pair.listener);
	assert_ok(rdma_reject(stall.pair.server, NULL, 0));
	absorb_late_event();
	stall_close(&stall);
}
END_TEST

START_TEST(a_peer_that_confirms_too_late_is_disconnected)
{
	struct stall stall;

	time_out(&stall, STALL_ACCEPT);
	expect_event(stall.pair.client, RDMA_CM_EVENT_ESTABLISHED);
	absorb_late_event();
	expect_event(stall.pair.client, RDMA_CM_EVENT_DISCONNECTED);
	assert_ok(rdma_disconnect(stall.pair.client));
	absorb_late_event();
	stall_close(&stall);
}
END_TEST

START_TEST(a_disconnection_is_reported_once)
{
	struct stall stall;

	time_out(&stall, STALL_DISCONNECT);
	expect_event(stall.pair.server, RDMA_CM_EVENT_DISCONNECTED);
	assert_ok(rdma_disconnect(stall.pair.server));
	absorb_late_event();
	stall_close(&stall);
}
END_TEST

/* The kernel's event is queued in time, but the program reads it after the deadline. */
START_TEST(an_answer_that_is_read_late_counts)
{
	struct rdma_cm_id *marker;
	struct stall stall;

	prepare(&stall, STALL_CONNECT);
	assert_ok(stall_call(&stall));
	accept_request(&stall.pair);
	expect_event(stall.id, RDMA_CM_EVENT_ESTABLISHED);
	expect_event(stall.pair.server, RDMA_CM_EVENT_ESTABLISHED);
	/* The peer's request is queued before this id's deadline starts. */
	assert_ok(rdma_disconnect(stall.pair.server));
	await_queued_event(channel);
	set_deadline(stall.id, 1);
	assert_ok(rdma_disconnect(stall.id));

	/* A later deadline shows that the first has passed. */
	marker = open_client(stall.pair.listener);
	create_qp(marker);
	set_deadline(marker, SHORT_MS);
	assert_ok(rdma_connect(marker, NULL));
	expect_timeout(marker, RDMA_CM_EVENT_UNREACHABLE);

	expect_event(stall.id, RDMA_CM_EVENT_DISCONNECTED);
	if (is_readable(channel->fd, 0))
		expect_event(stall.id, RDMA_CM_EVENT_TIMEWAIT_EXIT);
	await_no_thread_named(THREAD);
	close_id(marker);
	stall_close(&stall);
}
END_TEST

START_TEST(a_deadline_ends_with_its_operation_or_its_id)
{
	struct stall stall;

	prepare(&stall, STALL_CONNECT);
	set_deadline(stall.id, DISTANT_MS);
	assert_fails(rdma_resolve_route(stall.id, RESOLVE_TIMEOUT_MS), EINVAL);
	assert_ok(stall_call(&stall));
	if (_i) {
		accept_request(&stall.pair);
		expect_event(stall.id, RDMA_CM_EVENT_ESTABLISHED);
		await_no_thread_named(THREAD);
	}
	stall_close(&stall);
}
END_TEST

/* The library reads the variable when it creates a channel. */
static void set_default(const char *text)
{
	setenv(VARIABLE, text, 1);
	rdma_destroy_event_channel(open_channel());
}

START_TEST(the_environment_gives_the_default_and_0_starts_no_thread)
{
	struct stall exempt;
	struct stall stall;
	int threads;

	prepare(&exempt, STALL_CONNECT);
	prepare(&stall, STALL_CONNECT);
	set_default(SHORT_TEXT);
	set_deadline(exempt.id, 0);
	threads = count_threads();
	assert_ok(stall_call(&exempt));
	ck_assert_int_le(count_threads(), threads);
	assert_ok(stall_call(&stall));
	expect_timeout(stall.id, RDMA_CM_EVENT_UNREACHABLE);
	stall_close(&stall);
	stall_close(&exempt);
}
END_TEST

/* The operation starts on a synchronous id, or on another channel. */
START_TEST(a_deadline_moves_with_its_id)
{
	struct rdma_event_channel *first = open_channel();
	struct stall stall;

	stall_prepare(&stall, STALL_CONNECT, FIRST_DEVICE);
	set_deadline(stall.id, SHORT_MS);
	if (_i) {
		assert_ok(rdma_migrate_id(stall.id, first));
		assert_ok(stall_call(&stall));
	} else {
		set_nonblocking(stall.id->channel);
		assert_fails(stall_call(&stall), EAGAIN);
	}
	if (_i == 2)
		await_queued_event(first);
	assert_ok(rdma_migrate_id(stall.id, channel));
	expect_timeout(stall.id, RDMA_CM_EVENT_UNREACHABLE);
	assert_no_event(first);
	stall_close(&stall);
	rdma_destroy_event_channel(first);
}
END_TEST

/* The call is repeated while the kernel is still trying, or after it has succeeded. */
START_TEST(an_overdue_resolution_can_be_repeated)
{
	struct stall stall;

	time_out(&stall, STALL_RESOLVE_ADDR);
	set_deadline(stall.id, DISTANT_MS);
	if (!_i)
		assert_ok(stall_call(&stall));
	let_silent_host_answer(true);
	if (_i) {
		absorb_late_event();
		assert_ok(stall_call(&stall));
	}
	expect_event(stall.id, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_no_event(channel);
	let_silent_host_answer(false);
	stall_close(&stall);
}
END_TEST

START_TEST(a_silent_administrator_ends_a_route_and_each_join)
{
	union address groups[] = { parse_address("239.1.2.3", 0), parse_address("239.1.2.4", 0),
				   parse_address("239.1.2.5", 0) };
	union address own = fabric_address(OTHER_DEVICE, AF_INET);
	struct rdma_cm_id *member = create_id(channel, RDMA_PS_UDP);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	assert_ok(rdma_bind_addr(member, &own.sa));
	resolve_address(id, own);
	silence_administrator(true);
	set_default(SHORT_TEXT);
	setenv("RDMACM_LOOPBACK_PROT", "none", 1);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect_timeout(id, RDMA_CM_EVENT_ROUTE_ERROR);
	unsetenv("RDMACM_LOOPBACK_PROT");

	for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
		assert_ok(rdma_join_multicast(member, &groups[i].sa, &groups[i]));
	assert_ok(rdma_leave_multicast(member, &groups[2].sa));
	for (size_t i = 0; i < 2; i++) {
		struct rdma_cm_event *event = take_event(channel, RDMA_CM_EVENT_MULTICAST_ERROR);

		ck_assert_int_eq(event->status, -ETIMEDOUT);
		ck_assert_ptr_eq(event->param.ud.private_data, &groups[i]);
		assert_ok(rdma_ack_cm_event(event));
		assert_ok(rdma_leave_multicast(member, &groups[i].sa));
	}
	await_no_thread_named(THREAD);
	assert_no_event(channel);
	close_id(id);
	destroy_id(member);
	silence_administrator(false);
}
END_TEST

static void set_up(void)
{
	channel = open_channel();
	assert_ok(rdma_set_log_callback(RDMA_LOG_ERROR, count_expiry, NULL));
}

static void tear_down(void)
{
	await_no_thread_named(THREAD);
	unsetenv(VARIABLE);
	assert_ok(rdma_set_log_callback(RDMA_LOG_ERROR, NULL, NULL));
	rdma_destroy_event_channel(channel);
}

static void add_tests(TCase *tests)
{
	add_descriptor_check(tests);
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_loop_test(tests, an_operation_ends_in_its_usual_event_and_the_thread_ends_too,
			    STALL_CONNECT, stall_count());
	if (!fabric_has(FABRIC_INFINIBAND) && !on_simulator())
		tcase_add_test(tests, a_connect_to_a_dead_node_ends);
	tcase_add_test(tests, a_peer_that_accepts_too_late_is_sent_away);
	tcase_add_loop_test(tests, a_late_rejection_is_hidden, 0, fabric_has(FABRIC_IB_CM) ? 2 : 1);
	tcase_add_loop_test(tests, a_deadline_ends_with_its_operation_or_its_id, 0, 2);
	if (!fabric_has(FABRIC_IB_CM))
		return;
	tcase_add_test(tests, the_environment_gives_the_default_and_0_starts_no_thread);
	tcase_add_loop_test(tests, a_deadline_moves_with_its_id, 0, 3);
	tcase_add_test(tests, a_peer_that_confirms_too_late_is_disconnected);
	tcase_add_test(tests, a_disconnection_is_reported_once);
	tcase_add_test(tests, an_answer_that_is_read_late_counts);
	if (!fabric_has(FABRIC_INFINIBAND))
		return;
	tcase_add_loop_test(tests, an_overdue_resolution_can_be_repeated, 0, 2);
	if (!on_simulator())
		tcase_add_test(tests, a_silent_administrator_ends_a_route_and_each_join);
}

const struct test_suite async_deadlines_suite = {
	.name = "async-deadlines",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
