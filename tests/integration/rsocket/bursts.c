// SPDX-License-Identifier: BSD-2-Clause
/* Long runs of short calls, which take the fast paths. */
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common.h"

enum {
	SHORT = 20,
	SENDS = 2000,
	WARM_UP = 256 * 1024,

	STEPS = 3000,
};

static void stop_then_read_burst(int fd)
{
	expect_pattern(fd, 0, WARM_UP);
	send_pattern(fd, 0, 1, 1);
	raise(SIGSTOP);
	expect_pattern(fd, 0, (size_t)SENDS * SHORT);
}

/* The sender makes no call after its last send, so only the library can post the rest. */
START_TEST(short_sends_are_merged_while_the_peer_is_behind)
{
	pid_t peer;
	const int fd = connect_to(
		start_server(fabric_address(FIRST_DEVICE, AF_INET), stop_then_read_burst, &peer));
	const struct verb_counts *counts = count_verbs();
	long before;

	send_pattern(fd, 0, WARM_UP, WARM_UP);
	expect_pattern(fd, 0, 1);
	await_stop(peer);
	before = counts->sends;
	send_pattern(fd, 0, (size_t)SENDS * SHORT, SHORT);
	assert_ok(kill(peer, SIGCONT));
	await_clean_exit(peer);
	ck_assert_int_lt(counts->sends - before, SENDS * 3 / 4);
	assert_ok(rclose(fd));
}
END_TEST

START_TEST(a_send_is_posted_at_once_while_the_peer_keeps_up)
{
	const struct verb_counts *counts = count_verbs();
	const struct ends ends = open_ends();

	for (uint64_t position = 0; position < (uint64_t)STEPS * SHORT; position += SHORT) {
		const long before = counts->sends;

		send_pattern(ends.client, position, SHORT, SHORT);
		require(counts->sends > before, "a send is held back");
		expect_pattern(ends.server, position, SHORT);
	}
	close_ends(ends);
}
END_TEST

static bool is_reported(int set, int timeout_ms)
{
	return repoll_wait(set, &(struct epoll_event){ 0 }, 1, timeout_ms) == 1;
}

/* Sizes lie on both sides of the inline limit, and a read may take a part of a send, or several. */
START_TEST(an_epoll_set_follows_a_burst)
{
	const struct ends ends = open_ends();
	const int set = repoll_create(0);
	const bool is_edge_triggered = _i;
	struct epoll_event event = { .events = EPOLLIN | (is_edge_triggered ? EPOLLET : 0) };
	unsigned int seed = numeric_variable("RDMA_TEST_SEED", 1);
	uint64_t sent = 0, read = 0;

	assert_ok(repoll_ctl(set, EPOLL_CTL_ADD, ends.server, &event));
	for (int step = 0; step < STEPS; step++) {
		const size_t size = 1 + (size_t)rand_r(&seed) % 130;
		size_t wanted;

		send_pattern(ends.client, sent, size, size);
		sent += size;
		if (rand_r(&seed) % 4 == 0)
			require(is_reported(set, WAIT_LIMIT_MS), "step %d has no event", step);
		wanted = rand_r(&seed) % 3 ? sent - read : (size_t)rand_r(&seed) % (sent - read);
		expect_pattern(ends.server, read, wanted);
		read += wanted;
		if (read == sent)
			require(!is_reported(set, 0), "step %d has an event with no data", step);
		else if (!is_edge_triggered)
			require(is_reported(set, WAIT_LIMIT_MS), "step %d hides unread data", step);
		if (is_edge_triggered) {
			expect_pattern(ends.server, read, sent - read);
			read = sent;
		}
	}
	assert_ok(rclose(set));
	expect_pattern(ends.server, read, sent - read);
	close_ends(ends);
}
END_TEST

static void exchange_for_a_burst(struct ends ends)
{
	for (uint64_t position = 0; position < (uint64_t)100 * SHORT; position += SHORT) {
		send_pattern(ends.client, position, SHORT, SHORT);
		expect_pattern(ends.server, position, SHORT);
	}
}

START_TEST(a_burst_does_not_outlast_a_shutdown_or_a_close)
{
	const struct ends ends = open_ends();
	char byte = 0;

	exchange_for_a_burst(ends);
	assert_ok(rshutdown(ends.client, SHUT_WR));
	assert_fails((int)rsend(ends.client, &byte, 1, 0), EPIPE);
	ck_assert_int_eq(rrecv(ends.server, &byte, 1, 0), 0);
	close_ends(ends);
	assert_fails((int)rsend(ends.client, &byte, 1, 0), EBADF);
	assert_fails((int)rrecv(ends.server, &byte, 1, 0), EBADF);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, short_sends_are_merged_while_the_peer_is_behind);
	tcase_add_test(tests, a_send_is_posted_at_once_while_the_peer_keeps_up);
	tcase_add_loop_test(tests, an_epoll_set_follows_a_burst, 0, 2);
	tcase_add_test(tests, a_burst_does_not_outlast_a_shutdown_or_a_close);
}

const struct test_suite bursts_suite = { "bursts", FABRIC_DEVICES, add_tests, true };
