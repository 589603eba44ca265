// SPDX-License-Identifier: BSD-2-Clause
/*
 * Ids that are destroyed or moved under the feet of other threads. Meant for ThreadSanitizer too.
 */
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "stall.h"

#define ROUNDS	12
#define CLIENTS 4

/* A thread that reads a channel, and rejects every request. */
struct reader {
	struct rdma_event_channel *channel;
	atomic_int events;
	atomic_int requests;
	struct background job;
};

static int read_until_told(void *argument)
{
	struct reader *reader = argument;

	for (bool told = false; !told; reader->events++) {
		struct rdma_cm_event *event;

		assert_ok(rdma_get_cm_event(reader->channel, &event));
		told = event->id->context == reader;
		if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
			assert_ok(rdma_destroy_id(event->id));
			reader->requests++;
		}
		assert_ok(rdma_ack_cm_event(event));
	}
	return 0;
}

static void start_reader(struct reader *reader)
{
	*reader = (struct reader){ .channel = open_channel() };
	background_start(&reader->job, read_until_told, reader);
	background_await_sleep(&reader->job, SYS_write);
}

static void stop_reader(struct reader *reader)
{
	struct rdma_cm_id *id;

	assert_ok(rdma_create_id(reader->channel, &id, reader, RDMA_PS_TCP));
	assert_ok(rdma_write_cm_event(id, RDMA_CM_EVENT_USER, 0, 0));
	assert_ok(background_finish(&reader->job));
	close_id(id);
}

static void await_count(const atomic_int *count, int wanted)
{
	for (int waited_ms = 0; *count < wanted; waited_ms++) {
		require(waited_ms < WAIT_LIMIT_MS, "the reader has %d, not %d", *count, wanted);
		usleep(1000);
	}
}

static void expect_any_rejection(struct rdma_cm_id *client)
{
	assert_ok(rdma_ack_cm_event(take_event(client->channel, RDMA_CM_EVENT_REJECTED)));
	close_id(client);
}

static struct rdma_cm_id *start_client(struct rdma_cm_id *listener)
{
	struct rdma_cm_id *client = open_client(listener);

	create_qp(client);
	assert_ok(rdma_connect(client, NULL));
	return client;
}

/* The reader drives the client's QP when the reply or the rejection arrives. */
START_TEST(a_qp_and_its_id_are_destroyed_while_another_thread_reads_the_answer)
{
	struct reader reader;

	start_reader(&reader);
	for (int round = 0; round < ROUNDS; round++) {
		struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
		struct rdma_event_channel *own = pair.client->channel;

		assert_ok(rdma_migrate_id(pair.client, reader.channel));
		rdma_destroy_event_channel(own);
		pair_request(&pair, NULL);
		assert_ok(round % 2 ? rdma_accept(pair.server, NULL)
				    : rdma_reject(pair.server, NULL, 0));
		for (int pause = 0; pause < round / 2; pause++)
			sched_yield();
		rdma_destroy_qp(pair.client);
		assert_ok(rdma_destroy_id(pair.client));
		pair.client = NULL;
		pair_close(&pair);
	}
	stop_reader(&reader);
}
END_TEST

START_TEST(a_listener_is_destroyed_while_another_thread_reads_its_requests)
{
	struct reader reader;

	start_reader(&reader);
	for (int round = 0; round < ROUNDS / 2; round++) {
		struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_TCP);
		struct rdma_cm_id *client = start_client(listener);

		await_queued_event(listener->channel);
		assert_ok(rdma_migrate_id(listener, reader.channel));
		destroy_id(listener);
		expect_any_rejection(client);
	}
	stop_reader(&reader);
}
END_TEST

START_TEST(a_sleeping_reader_wakes_for_an_event_that_a_migration_brings)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct rdma_event_channel *old = id->channel;
	struct reader reader;

	start_reader(&reader);
	start_resolving(id);
	await_queued_event(old);
	assert_ok(rdma_migrate_id(id, reader.channel));
	await_count(&reader.events, 1);
	destroy_id(id);
	stop_reader(&reader);
	ck_assert_int_eq(reader.events, 2);
	rdma_destroy_event_channel(old);
}
END_TEST

START_TEST(a_migration_leaves_nothing_but_the_ids_events_on_the_channel)
{
	struct rdma_cm_id *id = open_id(RDMA_PS_TCP);
	struct rdma_event_channel *old = id->channel;

	start_resolving(id);
	await_queued_event(old);
	assert_ok(rdma_migrate_id(id, open_channel()));
	expect_event(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	assert_no_event(id->channel);
	close_id(id);
	rdma_destroy_event_channel(old);
}
END_TEST

START_TEST(every_request_is_delivered_while_a_listener_moves_between_readers)
{
	struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_TCP);
	struct rdma_cm_id *clients[CLIENTS];
	struct reader readers[2];

	start_reader(&readers[0]);
	start_reader(&readers[1]);
	for (int round = 0; round < 3; round++) {
		for (int i = 0; i < CLIENTS; i++) {
			clients[i] = start_client(listener);
			assert_ok(
				rdma_migrate_id(listener, i == 2 ? NULL : readers[i % 2].channel));
		}
		for (int i = 0; i < CLIENTS; i++)
			expect_any_rejection(clients[i]);
	}
	destroy_id(listener);
	stop_reader(&readers[0]);
	stop_reader(&readers[1]);
	ck_assert_int_eq(readers[0].requests + readers[1].requests, 3 * CLIENTS);
}
END_TEST

START_TEST(a_request_follows_its_listener_through_channels_that_are_closed)
{
	struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_TCP);
	struct rdma_cm_id *client = start_client(listener);
	struct rdma_event_channel *channel = open_channel();

	await_queued_event(listener->channel);
	assert_ok(rdma_migrate_id(listener, channel));
	assert_ok(rdma_migrate_id(listener, NULL));
	rdma_destroy_event_channel(channel);
	if (_i)
		assert_ok(get_and_destroy_request(listener));
	destroy_id(listener);
	expect_any_rejection(client);
}
END_TEST

static int accept_by_default(void *id)
{
	return rdma_accept(id, NULL);
}

START_TEST(a_request_can_be_accepted_after_its_synchronous_listener_is_destroyed)
{
	struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_TCP);
	struct rdma_cm_id *client = start_client(listener);
	struct rdma_cm_id *server;
	struct background job;

	assert_ok(rdma_get_request(listener, &server));
	destroy_id(listener);
	assert_holds(server, RDMA_CM_EVENT_CONNECT_REQUEST);
	create_qp(server);
	background_start(&job, accept_by_default, server);
	expect_event(client, RDMA_CM_EVENT_ESTABLISHED);
	assert_ok(background_finish(&job));
	assert_message_passes(client, server);
	destroy_id(server);
	close_id(client);
}
END_TEST

START_TEST(destroying_an_id_ends_the_call_that_waits_on_it)
{
	struct stall stall;

	stall_prepare(&stall, _i, FIRST_DEVICE);
	stall_start(&stall, SYS_write);
	stall_destroy_id(&stall);
	assert_fails(background_finish(&stall.job), ECANCELED);
	stall_close(&stall);
}
END_TEST

START_TEST(destroying_a_listener_ends_the_calls_of_all_its_threads)
{
	struct rdma_cm_id *listener = synchronous_listener(RDMA_PS_TCP);
	struct background jobs[3];

	set_deadline(listener, _i ? DISTANT_MS : 0);
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
		background_start(&jobs[i], get_and_destroy_request, listener);
		background_await_sleep(&jobs[i], i ? SYS_futex : _i ? SYS_poll : SYS_write);
	}
	assert_ok(rdma_destroy_id(listener));
	for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
		assert_fails(background_finish(&jobs[i]), ECANCELED);
}
END_TEST

START_TEST(an_id_does_not_move_away_from_a_thread_that_waits_on_it)
{
	struct stall stall;

	stall_prepare(&stall, STALL_GET_REQUEST, FIRST_DEVICE);
	stall_start(&stall, SYS_write);
	assert_fails(rdma_migrate_id(stall.id, stall.channel), EBUSY);
	stall_complete(&stall);
	stall_close(&stall);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_descriptor_check(tests);
	tcase_add_test(tests, a_qp_and_its_id_are_destroyed_while_another_thread_reads_the_answer);
	tcase_add_test(tests, a_listener_is_destroyed_while_another_thread_reads_its_requests);
	tcase_add_test(tests, a_sleeping_reader_wakes_for_an_event_that_a_migration_brings);
	tcase_add_test(tests, a_migration_leaves_nothing_but_the_ids_events_on_the_channel);
	tcase_add_test(tests, every_request_is_delivered_while_a_listener_moves_between_readers);
	tcase_add_loop_test(tests, a_request_follows_its_listener_through_channels_that_are_closed,
			    0, 2);
	tcase_add_test(tests,
		       a_request_can_be_accepted_after_its_synchronous_listener_is_destroyed);
	/* The kernel destroys a connecting iWARP id only when the attempt is over. */
	tcase_add_loop_test(tests, destroying_an_id_ends_the_call_that_waits_on_it, 0,
			    fabric_has(FABRIC_IWARP) ? STALL_CONNECT : stall_count());
	tcase_add_loop_test(tests, destroying_a_listener_ends_the_calls_of_all_its_threads, 0, 2);
	tcase_add_test(tests, an_id_does_not_move_away_from_a_thread_that_waits_on_it);
}

const struct test_suite lifetimes_suite = {
	.name = "lifetimes",
	.needs = FABRIC_DEVICES,
	.add_tests = add_tests,
};
