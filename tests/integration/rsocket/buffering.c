// SPDX-License-Identifier: BSD-2-Clause
/* What a stream takes while the peer's application does not read. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

#define MIB ((size_t)1024 * 1024)

static uint8_t bytes[2 * MIB];

static void send_without_blocking(int fd, size_t size, size_t piece)
{
	fill_pattern(bytes, size, 0);
	for (size_t done = 0; done < size; done += piece)
		require(rsend(fd, bytes + done, piece, MSG_DONTWAIT) == (ssize_t)piece,
			"the send at %zu is short, or gave: %m", done);
}

START_TEST(both_ends_write_a_mebibyte_before_they_read)
{
	const struct ends ends = open_ends();

	if (_i) {
		send_without_blocking(ends.client, MIB, MIB);
		send_without_blocking(ends.server, MIB, MIB / 16);
	} else {
		send_pattern(ends.client, 0, MIB, MIB);
		send_pattern(ends.server, 0, MIB, MIB / 16);
	}
	expect_pattern(ends.client, 0, MIB);
	expect_pattern(ends.server, 0, MIB);
	close_ends(ends);
}
END_TEST

START_TEST(a_busy_peer_takes_100000_small_writes)
{
	const struct ends ends = open_ends();

	send_without_blocking(ends.client, (size_t)100000 * 20, 20);
	assert_ok(rclose(ends.client));
	expect_pattern(ends.server, 0, (size_t)100000 * 20);
	ck_assert_int_eq(rrecv(ends.server, bytes, 1, 0), 0);
	assert_ok(rclose(ends.server));
}
END_TEST

/* Many times the peer's credits. */
START_TEST(small_blocking_writes_need_no_reader)
{
	const struct ends ends = open_ends();

	send_pattern(ends.client, 0, 2000, 1);
	expect_pattern(ends.server, 0, 2000);
	close_ends(ends);
}
END_TEST

START_TEST(a_peek_sees_the_queue_and_the_ring_in_order)
{
	const struct ends ends = open_ends();
	static uint8_t expected[MIB / 2];

	send_pattern(ends.client, 0, sizeof(expected) + 10, 50000);
	ck_assert_int_eq(rrecv(ends.server, NULL, 10, MSG_TRUNC | MSG_WAITALL), 10);
	ck_assert_int_eq(rrecv(ends.server, bytes, sizeof(expected), MSG_PEEK | MSG_WAITALL),
			 sizeof(expected));
	fill_pattern(expected, sizeof(expected), 10);
	ck_assert(!memcmp(bytes, expected, sizeof(expected)));
	expect_pattern(ends.server, 10, sizeof(expected));
	close_ends(ends);
}
END_TEST

START_TEST(buffering_has_a_limit)
{
	const struct ends ends = open_ends();
	size_t sent = 0;

	/* Only a sender that is too far ahead of the peer's library has to try again. */
	do {
		ssize_t more;

		fill_pattern(bytes, MIB / 4, sent);
		more = rsend(ends.client, bytes, MIB / 4, MSG_DONTWAIT);
		require(more > 0 || errno == EAGAIN, "rsend: %m");
		sent += more > 0 ? (size_t)more : 0;
		ck_assert_uint_le(sent, 4 * MIB + MIB / 4);
	} while (sent < 3 * MIB || rpoll(&(struct pollfd){ ends.client, POLLOUT, 0 }, 1, 300));
	expect_pattern(ends.server, 0, sent);
	close_ends(ends);
}
END_TEST

static void stop_then_read_all(int fd)
{
	expect_pattern(fd, 0, 1);
	send_pattern(fd, 0, 1, 1);
	raise(SIGSTOP);
	expect_pattern(fd, 0, MIB);
	require(rrecv(fd, bytes, 1, 0) == 0, "no end of file: %m");
}

static void set_linger(int fd, int seconds)
{
	assert_ok(rsetsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, seconds },
			      sizeof(struct linger)));
}

static pid_t peer;

static int connect_to_stopped(void (*serve)(int fd))
{
	const int fd =
		connect_to(start_server(fabric_address(FIRST_DEVICE, AF_INET), serve, &peer));

	send_pattern(fd, 0, 1, 1);
	expect_pattern(fd, 0, 1);
	await_stop(peer);
	return fd;
}

START_TEST(neither_a_send_nor_a_close_waits_for_a_stopped_peer)
{
	const int fd = connect_to_stopped(stop_then_read_all);

	if (_i == 2)
		set_linger(fd, 1);
	if (_i)
		send_without_blocking(fd, MIB, MIB / 16);
	else
		send_pattern(fd, 0, MIB, MIB / 16);
	assert_ok(rclose(fd));
	assert_ok(kill(peer, SIGCONT));
	await_clean_exit(peer);
	await_single_thread();
}
END_TEST

static void stop_then_expect_reset(int fd)
{
	ssize_t got;

	expect_pattern(fd, 0, 1);
	send_pattern(fd, 0, 1, 1);
	raise(SIGSTOP);
	while ((got = rrecv(fd, bytes, sizeof(bytes), 0)) > 0)
		;
	require(got < 0 && errno == ECONNRESET, "rrecv gave %zd: %m", got);
}

START_TEST(an_abort_overtakes_a_queued_half_close)
{
	const int fd = connect_to_stopped(stop_then_expect_reset);

	send_without_blocking(fd, MIB, MIB);
	assert_ok(rshutdown(fd, SHUT_WR));
	set_linger(fd, 0);
	assert_ok(rclose(fd));
	assert_ok(kill(peer, SIGCONT));
	await_clean_exit(peer);
}
END_TEST

static int receive_byte(void *fd)
{
	return rrecv(*(int *)fd, &(char){ 0 }, 1, 0) < 0 ? errno : 0;
}

START_TEST(a_close_wakes_a_reader_although_data_is_queued)
{
	int fd = connect_to_stopped(stop_then_read_all);
	struct background reader;

	send_without_blocking(fd, MIB, MIB);
	background_start(&reader, receive_byte, &fd);
	background_await_sleep(&reader, SYS_read);
	assert_ok(rclose(fd));
	ck_assert_int_eq(background_finish(&reader), EBADF);
	assert_ok(kill(peer, SIGCONT));
	await_clean_exit(peer);
	await_single_thread();
}
END_TEST

START_TEST(a_low_water_mark_may_exceed_the_ring)
{
	const struct ends ends = open_ends();

	set_number(ends.server, SOL_SOCKET, SO_RCVLOWAT, 200000);
	send_pattern(ends.client, 0, 199999, 50000);
	ck_assert_int_eq(rpoll(&(struct pollfd){ ends.server, POLLIN, 0 }, 1, 50), 0);
	send_pattern(ends.client, 199999, 1, 1);
	await_events(ends.server, POLLIN);
	ck_assert_int_eq(rrecv(ends.server, bytes, MIB, 0), 200000);
	close_ends(ends);
}
END_TEST

static void await_stopped_parent(void)
{
	char path[64];
	char status[256] = "";

	snprintf(path, sizeof(path), "/proc/%d/stat", getppid());
	for (int waited_ms = 0; !strstr(status, ") T "); waited_ms++) {
		require(waited_ms < WAIT_LIMIT_MS, "the parent does not stop");
		usleep(1000);
		read_text_file(path, status, sizeof(status));
	}
}

static void queue_close_and_exit(int fd)
{
	expect_pattern(fd, 0, 1);
	await_stopped_parent();
	send_without_blocking(fd, MIB, MIB);
	assert_ok(rclose(fd));
	assert_ok(kill(getppid(), SIGCONT));
	exit(EXIT_SUCCESS);
}

static void receive_after_stop(void)
{
	const int fd = connect_to(
		start_server(fabric_address(FIRST_DEVICE, AF_INET), queue_close_and_exit, &peer));

	send_pattern(fd, 0, 1, 1);
	raise(SIGSTOP);
	await_clean_exit(peer);
	expect_pattern(fd, 0, MIB);
	require(rrecv(fd, bytes, 1, 0) == 0, "no end of file: %m");
}

START_TEST(an_exit_delivers_what_a_closed_socket_has_queued)
{
	const pid_t receiver = fork();

	if (!receiver) {
		receive_after_stop();
		_exit(EXIT_SUCCESS);
	}
	await_clean_exit(receiver);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, both_ends_write_a_mebibyte_before_they_read, 0, 2);
	tcase_add_test(tests, a_busy_peer_takes_100000_small_writes);
	tcase_add_test(tests, small_blocking_writes_need_no_reader);
	tcase_add_test(tests, a_peek_sees_the_queue_and_the_ring_in_order);
	tcase_add_test(tests, buffering_has_a_limit);
	tcase_add_loop_test(tests, neither_a_send_nor_a_close_waits_for_a_stopped_peer, 0, 3);
	tcase_add_test(tests, an_abort_overtakes_a_queued_half_close);
	/* A simulated device is a thread of its program, and a stopped one completes nothing. */
	if (!on_simulator())
		tcase_add_test(tests, a_close_wakes_a_reader_although_data_is_queued);
	tcase_add_test(tests, a_low_water_mark_may_exceed_the_ring);
	tcase_add_test(tests, an_exit_delivers_what_a_closed_socket_has_queued);
}

const struct test_suite buffering_suite = { "buffering", FABRIC_DEVICES, add_tests, true };
