// SPDX-License-Identifier: BSD-2-Clause
/* Requests that outlive their lookups. ibacm dies of SIGPIPE if it answers a closed Unix socket. */
#include <stdlib.h>
#include <unistd.h>

#include "helpers.h"
#include "mock.h"
#include "suites.h"

#define SHORT_MS 200

static const struct rdma_addrinfo no_hints;

static void assert_answer_is_harmless(const struct message *request)
{
	const struct message reply = reply_to(request);

	require(send(reply.fd, &reply, reply.length, MSG_NOSIGNAL) == reply.length,
		"the daemon cannot answer: %s", strerror(errno));
}

START_TEST(a_cancelled_lookup_may_be_answered)
{
	struct lookup lookup = { .node = REMOTE_NODE };
	struct message request;

	mock_start(_i);
	lookup_start(&lookup);
	request = mock_take();
	assert_ok(pthread_cancel(lookup.job.thread));
	assert_ok(pthread_join(lookup.job.thread, NULL));
	assert_answer_is_harmless(&request);
	assert_lookup_works();
}
END_TEST

START_TEST(an_unread_request_is_withdrawn_when_its_time_is_up)
{
	mock_start(UNIX_SOCKET);
	set_acm_timeout(SHORT_MS);
	expect_no_route(look_up(REMOTE_NODE, no_hints));
	assert_lookup_works();
	ck_assert_int_eq(mock_withdrawals(), 1);
}
END_TEST

START_TEST(a_daemon_that_does_not_read_gets_no_more_connections)
{
	const int descriptors = count_descriptors("socket:");

	mock_start(UNIX_SOCKET);
	set_acm_timeout(SHORT_MS);
	for (int i = 0; i < 3; i++)
		expect_no_route(look_up(REMOTE_NODE, no_hints));
	assert_lookup_works();
	ck_assert_int_eq(mock_connections(), 2);
	mock_stop();
	ck_assert_int_le(count_descriptors("socket:"), descriptors + 1);
}
END_TEST

START_TEST(a_withdrawn_request_is_repeated_once_the_daemon_reads)
{
	struct lookup lookup = { .node = REMOTE_NODE };
	struct message request;

	mock_start(UNIX_SOCKET);
	lookup_start(&lookup);
	mock_stall_until_withdrawal();
	request = mock_take();
	mock_answer(&request, numbered_path(0));
	expect_route(lookup_finish(&lookup), numbered_path(0));
	ck_assert_int_eq(mock_withdrawals(), 1);
}
END_TEST

START_TEST(a_process_may_exit_before_the_answer)
{
	struct message request;
	pid_t child;
	int go[2];

	mock_start(_i);
	assert_ok(pipe(go));
	child = fork();
	if (!child) {
		struct lookup lookup = { .node = REMOTE_NODE };

		lookup_start(&lookup);
		exit(!is_readable(go[0], WAIT_LIMIT_MS));
	}
	request = mock_take();
	close(go[0]);
	ck_assert_int_eq(write(go[1], "", 1), 1);
	await_clean_exit(child);
	close(go[1]);

	/* One of the daemon's threads may answer while another is reading the withdrawal. */
	ck_assert_int_ge(recv(request.fd, &(char[16]){ 0 }, 16, 0), 0);
	assert_answer_is_harmless(&request);
}
END_TEST

static void add_tests(TCase *tests)
{
	add_mock_fixture(tests);
	tcase_add_loop_test(tests, a_cancelled_lookup_may_be_answered, 0, TRANSPORTS);
	tcase_add_test(tests, an_unread_request_is_withdrawn_when_its_time_is_up);
	tcase_add_test(tests, a_daemon_that_does_not_read_gets_no_more_connections);
	tcase_add_test(tests, a_withdrawn_request_is_repeated_once_the_daemon_reads);
	/* The checkers would report what the child's unfinished lookup holds. */
	if (!is_instrumented())
		tcase_add_loop_test(tests, a_process_may_exit_before_the_answer, 0, TRANSPORTS);
}

const struct test_suite unanswered_suite = { "unanswered", FABRIC_INFINIBAND, add_tests, false };
