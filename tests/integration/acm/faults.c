// SPDX-License-Identifier: BSD-2-Clause
/* A daemon that misbehaves. Each test runs on both kinds of socket, and ends with a recovery. */
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "helpers.h"
#include "mock.h"
#include "suites.h"

#define SHORT_MS 200

static const struct rdma_addrinfo no_hints;

/* Returns a sound reply, not yet sent. */
static struct message start_lookup(struct lookup *lookup)
{
	struct message request;
	struct message reply;

	*lookup = (struct lookup){ .node = REMOTE_NODE };
	lookup_start(lookup);
	request = mock_take();
	reply = reply_to(&request);
	add_path(&reply, PATH_FLAGS, numbered_path(0));
	return reply;
}

static void assert_gives_up_after(int limit_ms)
{
	struct lookup lookup = { .node = REMOTE_NODE };
	const int64_t start = now_ms();

	lookup_start(&lookup);
	expect_no_route(lookup_finish(&lookup));
	ck_assert_int_ge(now_ms() - start, limit_ms);
}

START_TEST(an_absent_daemon_is_found_once_it_runs)
{
	expect_no_route(look_up(REMOTE_NODE, no_hints));
	mock_start(_i);
	assert_lookup_works();
	mock_stop();
	expect_no_route(look_up(REMOTE_NODE, no_hints));
	mock_start(_i);
	assert_lookup_works();
}
END_TEST

/* On a Unix socket this writes to a closed connection, which would raise SIGPIPE. */
START_TEST(a_restart_costs_no_lookup)
{
	mock_start(_i % TRANSPORTS);
	assert_lookup_works();
	mock_stop();
	mock_start(_i / TRANSPORTS);
	assert_lookup_works();
}
END_TEST

START_TEST(a_late_answer_is_not_taken_for_the_next)
{
	struct lookup lookup;
	struct message reply;

	mock_start(_i);
	set_acm_timeout(SHORT_MS);
	reply = start_lookup(&lookup);
	expect_no_route(lookup_finish(&lookup));
	mock_send(&reply);
	assert_lookup_works();
}
END_TEST

START_TEST(silence_is_borne_for_five_seconds_by_default)
{
	mock_start(UNIX_SOCKET);
	unsetenv("RDMACM_ACM_TIMEOUT_MS");
	assert_gives_up_after(5000);
}
END_TEST

START_TEST(a_trickle_does_not_extend_the_limit)
{
	struct lookup lookup;
	struct message reply;

	mock_start(_i);
	set_acm_timeout(SHORT_MS);
	reply = start_lookup(&lookup);
	reply.length = offsetof(struct message, fd);
	for (size_t sent = 0; !lookup.job.returned; sent++) {
		require(sent + 1 < reply.length, "the lookup waits as long as bytes arrive");
		mock_send_part(&reply, sent, sent + 1);
		usleep(SHORT_MS * 1000 / 4);
	}
	expect_no_route(lookup_finish(&lookup));
	assert_lookup_works();
}
END_TEST

static void ignore(int number)
{
	(void)number;
}

START_TEST(an_answer_may_come_in_pieces_amid_signals)
{
	static const size_t cuts[] = { 0, 1, 7, 15, 16, 17, 87, 88 };
	struct lookup lookup;
	struct message reply;

	assert_ok(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore }, NULL));
	mock_start(_i);
	reply = start_lookup(&lookup);
	for (size_t i = 1; i < ARRAY_SIZE(cuts); i++) {
		assert_ok(pthread_kill(lookup.job.thread, SIGUSR1));
		background_await_sleep(&lookup.job, SYS_poll);
		mock_send_part(&reply, cuts[i - 1], cuts[i]);
	}
	expect_route(lookup_finish(&lookup), numbered_path(0));
}
END_TEST

START_TEST(a_full_queue_is_waited_out_within_the_limit)
{
	struct lookup lookup = { .node = REMOTE_NODE };
	struct message request;

	mock_start(_i);
	mock_fill_queue();
	set_acm_timeout(SHORT_MS);
	assert_gives_up_after(SHORT_MS);

	set_acm_timeout(LONG_TIMEOUT_MS);
	lookup_start(&lookup);
	background_await_sleep(&lookup.job, SYS_futex);
	request = mock_take();
	mock_answer(&request, numbered_path(0));
	expect_route(lookup_finish(&lookup), numbered_path(0));
}
END_TEST

START_TEST(an_early_close_ends_the_lookup)
{
	static const size_t sizes[] = { 0, 5, 16, 87 };
	struct lookup lookup;

	mock_start(_i);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const struct message reply = start_lookup(&lookup);

		mock_send_part(&reply, 0, sizes[i]);
		mock_hang_up(&reply);
		expect_no_route(lookup_finish(&lookup));
	}
	assert_lookup_works();
}
END_TEST

/* The connection stays open, so only the library's own judgement can end each lookup. */
START_TEST(nonsense_ends_the_lookup_and_the_connection)
{
	static const struct {
		size_t offset;
		uint8_t flip;
	} damages[] = {
		{ offsetof(struct message, version), 0x03 },
		{ offsetof(struct message, opcode), 0x03 },
		{ offsetof(struct message, length), 0x58 },	/* 0 */
		{ offsetof(struct message, length), 0x01 },	/* no whole entry */
		{ offsetof(struct message, length) + 1, 0x09 }, /* 33 entries */
		{ offsetof(struct message, transaction), 0x01 },
		{ offsetof(struct message, transaction) + 7, 0x80 },
	};
	struct lookup lookup;

	mock_start(_i);
	for (size_t i = 0; i < ARRAY_SIZE(damages); i++) {
		struct message reply = start_lookup(&lookup);
		const size_t size = reply.length;

		((uint8_t *)&reply)[damages[i].offset] ^= damages[i].flip;
		mock_send_part(&reply, 0, size);
		expect_no_route(lookup_finish(&lookup));
	}
	assert_lookup_works();
	ck_assert_int_eq(mock_connections(), ARRAY_SIZE(damages) + 1);
}
END_TEST

START_TEST(a_repeated_answer_is_not_taken_for_the_next)
{
	struct lookup lookup;
	struct message reply;
	struct message request;

	mock_start(_i);
	reply = start_lookup(&lookup);
	mock_send(&reply);
	expect_route(lookup_finish(&lookup), numbered_path(0));

	/* The stale answer spoils the kept connection, so the question comes again on a new one. */
	start_lookup(&lookup);
	mock_send(&reply);
	request = mock_take();
	mock_answer(&request, numbered_path(1));
	expect_route(lookup_finish(&lookup), numbered_path(1));
	ck_assert_int_eq(mock_connections(), 2);
}
END_TEST

START_TEST(a_slow_lookup_holds_up_no_other)
{
	struct lookup slow;
	struct message reply;

	mock_start(_i);
	assert_lookup_works();
	reply = start_lookup(&slow);
	assert_lookup_works();
	assert_lookup_works();
	ck_assert(!slow.job.returned);
	mock_send(&reply);
	expect_route(lookup_finish(&slow), numbered_path(0));
}
END_TEST

static void add_tests(TCase *tests)
{
	add_mock_fixture(tests);
	tcase_add_loop_test(tests, an_absent_daemon_is_found_once_it_runs, 0, TRANSPORTS);
	tcase_add_loop_test(tests, a_restart_costs_no_lookup, 0, TRANSPORTS * TRANSPORTS);
	tcase_add_loop_test(tests, a_late_answer_is_not_taken_for_the_next, 0, TRANSPORTS);
	if (!is_instrumented())
		tcase_add_test(tests, silence_is_borne_for_five_seconds_by_default);
	tcase_add_loop_test(tests, a_trickle_does_not_extend_the_limit, 0, TRANSPORTS);
	tcase_add_loop_test(tests, an_answer_may_come_in_pieces_amid_signals, 0, TRANSPORTS);
	tcase_add_loop_test(tests, a_full_queue_is_waited_out_within_the_limit, 0, TRANSPORTS);
	tcase_add_loop_test(tests, an_early_close_ends_the_lookup, 0, TRANSPORTS);
	tcase_add_loop_test(tests, nonsense_ends_the_lookup_and_the_connection, 0, TRANSPORTS);
	tcase_add_loop_test(tests, a_repeated_answer_is_not_taken_for_the_next, 0, TRANSPORTS);
	tcase_add_loop_test(tests, a_slow_lookup_holds_up_no_other, 0, TRANSPORTS);
}

const struct test_suite faults_suite = { "faults", FABRIC_INFINIBAND, add_tests, false };
