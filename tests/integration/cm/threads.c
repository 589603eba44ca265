// SPDX-License-Identifier: BSD-2-Clause
/* Many threads in the library at once. */
#include <sched.h>

#include "suites.h"

#define CLIENTS 4
#define SERVERS 2

static int rounds(void)
{
	return is_instrumented() ? 2 : 6;
}

/* Gives each child a channel of its own, and serves it to the end. */
static int serve(void *argument)
{
	struct rdma_cm_id *listener = argument;

	for (int i = 0; i < rounds() * CLIENTS / SERVERS; i++) {
		struct rdma_cm_id *id = take_request(listener);

		assert_ok(rdma_migrate_id(id, open_channel()));
		create_qp(id);
		assert_ok(rdma_accept(id, NULL));
		expect_event(id, RDMA_CM_EVENT_ESTABLISHED);
		assert_ok(rdma_disconnect(id));
		expect_event(id, RDMA_CM_EVENT_DISCONNECTED);
		close_id(id);
	}
	return 0;
}

static int connect_repeatedly(void *listener)
{
	for (int i = 0; i < rounds(); i++) {
		struct rdma_cm_id *id = open_client(listener);

		create_qp(id);
		assert_ok(rdma_connect(id, NULL));
		expect_event(id, RDMA_CM_EVENT_ESTABLISHED);
		expect_event(id, RDMA_CM_EVENT_DISCONNECTED);
		assert_ok(rdma_disconnect(id));
		close_id(id);
		rdma_free_devices(rdma_get_devices(NULL));
	}
	return 0;
}

START_TEST(threads_connect_on_separate_channels)
{
	struct rdma_cm_id *listener =
		open_listener(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET));
	int descriptors = count_descriptors(CHANNEL_NODE);
	struct background jobs[SERVERS + CLIENTS];

	for (int i = 0; i < SERVERS + CLIENTS; i++)
		background_start(&jobs[i], i < SERVERS ? serve : connect_repeatedly, listener);
	for (int i = 0; i < SERVERS + CLIENTS; i++)
		assert_ok(background_finish(&jobs[i]));
	ck_assert_int_eq(count_descriptors(CHANNEL_NODE), descriptors);
	close_id(listener);
}
END_TEST

#define CONNECTIONS 12
#define READERS	    4
/* The client sees two resolutions and ESTABLISHED, the server a request and ESTABLISHED. */
#define EVENTS_PER_CONNECTION 5

struct shared_channel {
	struct rdma_event_channel *channel;
	atomic_int events_left;
	atomic_int established;
	atomic_int id_count;
	struct rdma_cm_id *ids[2 * CONNECTIONS];
};

static void advance(struct shared_channel *shared, struct rdma_cm_id *id,
		    enum rdma_cm_event_type type)
{
	switch (type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		assert_ok(rdma_resolve_route(id, RESOLVE_TIMEOUT_MS));
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
	case RDMA_CM_EVENT_CONNECT_REQUEST:
		shared->ids[shared->id_count++] = id;
		create_qp(id);
		assert_ok(type == RDMA_CM_EVENT_ROUTE_RESOLVED ? rdma_connect(id, NULL)
							       : rdma_accept(id, NULL));
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		shared->established++;
		break;
	default:
		fail_at(HERE, "unexpected %s", rdma_event_str(type));
	}
}

static int read_events(void *argument)
{
	struct shared_channel *shared = argument;

	while (shared->events_left-- > 0) {
		struct rdma_cm_event *event;

		assert_ok(rdma_get_cm_event(shared->channel, &event));
		advance(shared, event->id, event->event);
		assert_ok(rdma_ack_cm_event(event));
	}
	return 0;
}

START_TEST(threads_read_one_channel_that_serves_both_ends)
{
	struct rdma_cm_id *listener =
		open_listener(RDMA_PS_TCP, fabric_address(FIRST_DEVICE, AF_INET));
	struct shared_channel shared = {
		.channel = listener->channel,
		.events_left = CONNECTIONS * EVENTS_PER_CONNECTION,
	};
	struct background readers[READERS];

	for (int i = 0; i < READERS; i++)
		background_start(&readers[i], read_events, &shared);
	for (int i = 0; i < CONNECTIONS; i++)
		assert_ok(rdma_resolve_addr(create_id(shared.channel, RDMA_PS_TCP), NULL,
					    rdma_get_local_addr(listener), RESOLVE_TIMEOUT_MS));
	for (int i = 0; i < READERS; i++)
		assert_ok(background_finish(&readers[i]));

	ck_assert_int_eq(shared.established, ARRAY_SIZE(shared.ids));
	assert_no_event(shared.channel);
	for (size_t i = 0; i < ARRAY_SIZE(shared.ids); i++)
		destroy_id(shared.ids[i]);
	close_id(listener);
}
END_TEST

/* Reads until an id with a context shows up. */
static int drain(void *channel)
{
	for (bool last = false; !last;) {
		struct rdma_cm_event *event;

		assert_ok(rdma_get_cm_event(channel, &event));
		last = event->id->context;
		assert_ok(rdma_ack_cm_event(event));
	}
	return 0;
}

START_TEST(ids_are_destroyed_while_another_thread_reads_their_events)
{
	struct rdma_cm_id *last = open_id(RDMA_PS_TCP);
	struct background reader;

	background_start(&reader, drain, last->channel);
	for (int i = 0; i < 25 * rounds(); i++) {
		struct rdma_cm_id *id = create_id(last->channel, RDMA_PS_TCP);

		start_resolving(id);
		if (i % 2)
			sched_yield();
		destroy_id(id);
	}
	last->context = last;
	start_resolving(last);
	assert_ok(background_finish(&reader));
	close_id(last);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, threads_connect_on_separate_channels);
	tcase_add_test(tests, threads_read_one_channel_that_serves_both_ends);
	tcase_add_test(tests, ids_are_destroyed_while_another_thread_reads_their_events);
}

const struct test_suite threads_suite = {
	.name = "threads",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
