// SPDX-License-Identifier: BSD-2-Clause
/* Channels, new ids, and the delivery and acknowledgement of events. */
#include <signal.h>
#include <sys/syscall.h>

#include "suites.h"

static int get_and_ack_event(void *channel)
{
	struct rdma_cm_event *event;

	return rdma_get_cm_event(channel, &event) ? -1 : rdma_ack_cm_event(event);
}

static int destroy(void *id)
{
	return rdma_destroy_id(id);
}

START_TEST(events_have_the_names_of_their_constants)
{
#define NAMED(type)                                          \
	{                                                    \
		RDMA_CM_EVENT_##type, "RDMA_CM_EVENT_" #type \
	}
	static const struct {
		int type;
		const char *name;
	} names[] = {
		NAMED(ADDR_RESOLVED),  NAMED(ADDR_ERROR),	NAMED(ROUTE_RESOLVED),
		NAMED(ROUTE_ERROR),    NAMED(CONNECT_REQUEST),	NAMED(CONNECT_RESPONSE),
		NAMED(CONNECT_ERROR),  NAMED(UNREACHABLE),	NAMED(REJECTED),
		NAMED(ESTABLISHED),    NAMED(DISCONNECTED),	NAMED(DEVICE_REMOVAL),
		NAMED(MULTICAST_JOIN), NAMED(MULTICAST_ERROR),	NAMED(ADDR_CHANGE),
		NAMED(TIMEWAIT_EXIT),  { -1, "UNKNOWN EVENT" }, { 1000, "UNKNOWN EVENT" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		ck_assert_str_eq(rdma_event_str(names[i].type), names[i].name);
}
END_TEST

START_TEST(a_channel_is_one_descriptor)
{
	int before = count_descriptors(CHANNEL_NODE);
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), before + 1);
	assert_no_event(id->channel);
	close_id(id);
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), before);
}
END_TEST

static const struct {
	enum rdma_port_space ps;
	enum ibv_qp_type qp_type;
} port_spaces[] = {
	{ RDMA_PS_TCP, IBV_QPT_RC },
	{ RDMA_PS_IB, IBV_QPT_RC },
	{ RDMA_PS_UDP, IBV_QPT_UD },
	{ RDMA_PS_IPOIB, IBV_QPT_UD },
};

START_TEST(a_new_id_holds_only_what_it_was_given)
{
	struct rdma_event_channel *channel = open_channel();

	for (size_t i = 0; i < ARRAY_SIZE(port_spaces); i++) {
		struct rdma_cm_id *id;

		assert_ok(rdma_create_id(channel, &id, &id, port_spaces[i].ps));
		ck_assert_ptr_eq(id->channel, channel);
		ck_assert_ptr_eq(id->context, &id);
		ck_assert_int_eq(id->ps, port_spaces[i].ps);
		ck_assert_int_eq(id->qp_type, port_spaces[i].qp_type);
		ck_assert(!id->verbs && !id->pd && !id->qp && !id->srq && !id->event);
		ck_assert(!id->send_cq && !id->recv_cq && !id->route.path_rec);
		ck_assert_int_eq(rdma_get_src_port(id), 0);
		ck_assert_int_eq(rdma_get_dst_port(id), 0);
		destroy_id(id);
	}
	rdma_destroy_event_channel(channel);
}
END_TEST

START_TEST(a_nonblocking_channel_gives_eagain_until_an_event_comes)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);

	set_nonblocking(id->channel);
	assert_fails(get_and_ack_event(id->channel), EAGAIN);
	resolve_address(id, fabric_address(FIRST_DEVICE, AF_INET));
	assert_fails(get_and_ack_event(id->channel), EAGAIN);
	close_id(id);
}
END_TEST

START_TEST(a_blocked_reader_wakes_for_an_event)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct background reader;

	background_start(&reader, get_and_ack_event, id->channel);
	background_await_sleep(&reader, SYS_write);
	start_resolving(id);
	assert_ok(background_finish(&reader));
	assert_on_device(id, FIRST_DEVICE);
	close_id(id);
}
END_TEST

START_TEST(a_signal_interrupts_a_blocked_reader)
{
	struct sigaction action = { .sa_handler = ignore_signal }, previous;
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct background reader;

	assert_ok(sigaction(SIGUSR1, &action, &previous));
	background_start(&reader, get_and_ack_event, id->channel);
	background_await_sleep(&reader, SYS_write);
	assert_ok(pthread_kill(reader.thread, SIGUSR1));
	assert_fails(background_finish(&reader), EINTR);
	assert_ok(sigaction(SIGUSR1, &previous, NULL));
	resolve_address(id, fabric_address(FIRST_DEVICE, AF_INET));
	close_id(id);
}
END_TEST

static void assert_destroy_waits_for(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdma_event_channel *channel = id->channel;
	struct background destroyer;

	background_start(&destroyer, destroy, id);
	background_await_sleep(&destroyer, SYS_futex);
	assert_ok(rdma_ack_cm_event(event));
	assert_ok(background_finish(&destroyer));
	rdma_destroy_event_channel(channel);
}

START_TEST(destroy_waits_for_every_delivered_event)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct rdma_cm_event *earlier;

	start_resolving(id);
	earlier = take_event(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
	expect_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	ck_assert_int_eq(earlier->event, RDMA_CM_EVENT_ADDR_RESOLVED);
	ck_assert_ptr_null(earlier->listen_id);
	assert_destroy_waits_for(id, earlier);
}
END_TEST

START_TEST(destroy_drops_undelivered_events)
{
	struct rdma_event_channel *channel = open_channel();
	struct rdma_cm_id *id = create_id(channel, RDMA_PS_TCP);

	start_resolving(id);
	await_queued_event(channel);
	destroy_id(id);
	assert_no_event(channel);
	rdma_destroy_event_channel(channel);
}
END_TEST

START_TEST(a_request_pins_the_listener_but_not_the_child)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_cm_event *request;

	assert_ok(rdma_connect(pair.client, NULL));
	request = take_event(pair.listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	destroy_id(request->id);
	assert_destroy_waits_for(pair.listener, request);
	close_id(pair.client);
}
END_TEST

START_TEST(destroying_a_listener_refuses_its_undelivered_requests)
{
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);

	assert_ok(rdma_connect(pair.client, NULL));
	await_queued_event(pair.listener->channel);
	close_id(pair.listener);
	expect_rejection(pair.client);
	close_id(pair.client);
}
END_TEST

START_TEST(a_connection_outlives_its_listener)
{
	struct pair pair = pair_connect(AF_INET);

	destroy_id(pair.listener);
	assert_message_passes(pair.client, pair.server);
	pair_disconnect(&pair);
	close_id(pair.server);
	close_id(pair.client);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, events_have_the_names_of_their_constants);
	tcase_add_test(tests, a_channel_is_one_descriptor);
	tcase_add_test(tests, a_new_id_holds_only_what_it_was_given);
	tcase_add_test(tests, a_nonblocking_channel_gives_eagain_until_an_event_comes);
	tcase_add_test(tests, a_blocked_reader_wakes_for_an_event);
	tcase_add_test(tests, a_signal_interrupts_a_blocked_reader);
	tcase_add_test(tests, destroy_waits_for_every_delivered_event);
	tcase_add_test(tests, destroy_drops_undelivered_events);
	tcase_add_test(tests, a_request_pins_the_listener_but_not_the_child);
	tcase_add_test(tests, destroying_a_listener_refuses_its_undelivered_requests);
	tcase_add_test(tests, a_connection_outlives_its_listener);
}

const struct test_suite events_suite = {
	.name = "events",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
