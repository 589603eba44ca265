// SPDX-License-Identifier: BSD-2-Clause
/* How a stream ends when its process does, without rclose(). */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common.h"

enum {
	/* Far more than the sends for which a stream awaits the device's confirmation. */
	MANY_SENDS = 200,
	PIECE = 500,
	MUCH = 4000000,
};

static void be_killed(int unused)
{
	(void)unused;
	raise(SIGKILL);
}

static void (*const endings[])(int status) = { exit, _exit, be_killed };
static void (*end)(int status);
static pid_t peer;
static int served;

static int connect_to_mortal(void (*serve)(int fd), int ending)
{
	end = endings[ending % ARRAY_SIZE(endings)];
	return connect_to(start_server(fabric_address(FIRST_DEVICE, AF_INET), serve, &peer));
}

static void reap(void)
{
	int status;

	ck_assert_int_eq(waitpid(peer, &status, 0), peer);
	ck_assert_int_eq(status, end == be_killed ? SIGKILL : 0);
}

static void expect_end_of_file(int fd)
{
	const ssize_t got = rrecv(fd, &(char){ 0 }, 1, 0);

	require(!got, "rrecv gave %zd: %m", got);
	reap();
	assert_ok(rclose(fd));
}

static void expect_reset(int fd)
{
	assert_fails(rrecv(fd, &(char){ 0 }, 1, 0), ECONNRESET);
	reap();
	assert_ok(rclose(fd));
}

static void send_once(int fd)
{
	send_pattern(fd, 0, 100000, 100000);
	end(EXIT_SUCCESS);
}

START_TEST(a_last_send_arrives_and_the_end_of_file_follows)
{
	const int fd = connect_to_mortal(send_once, _i);

	expect_pattern(fd, 0, 100000);
	expect_end_of_file(fd);
}
END_TEST

static void send_without_blocking(int fd)
{
	static uint8_t bytes[65536];

	fill_pattern(bytes, sizeof(bytes), 0);
	ck_assert_int_eq(rsend(fd, bytes, sizeof(bytes), MSG_DONTWAIT), sizeof(bytes));
	/* Only exit() waits for queued data. */
	if (end != exit) {
		expect_pattern(fd, 0, 1);
		send_pattern(fd, 65536, 1, 1);
	}
	end(EXIT_SUCCESS);
}

START_TEST(queued_data_arrives_and_starts_no_burst)
{
	const int fd = connect_to_mortal(send_without_blocking, _i);

	expect_pattern(fd, 0, 65536);
	if (end != exit) {
		send_pattern(fd, 0, 1, 1);
		expect_pattern(fd, 65536, 1);
	}
	expect_end_of_file(fd);
}
END_TEST

static size_t request_size;

static void answer_request(int fd)
{
	expect_pattern(fd, 0, request_size);
	require(!rrecv(fd, &(char){ 0 }, 1, 0), "no end of file: %m");
	send_pattern(fd, 0, 4, 4);
	end(EXIT_SUCCESS);
}

/* The sizes fill the small ring and the large one exactly. */
START_TEST(an_answer_to_a_half_close_ends_in_an_end_of_file)
{
	int fd;

	request_size = (size_t)_i < ARRAY_SIZE(endings) ? 7936 : 131072;
	fd = connect_to_mortal(answer_request, _i);
	send_pattern(fd, 0, request_size, 1000);
	assert_ok(rshutdown(fd, SHUT_WR));
	expect_pattern(fd, 0, 4);
	expect_end_of_file(fd);
}
END_TEST

static void leave_a_byte_unread(int fd)
{
	expect_pattern(fd, 0, 9);
	send_pattern(fd, 0, 1, 1);
	end(EXIT_SUCCESS);
}

START_TEST(unread_data_gives_a_reset)
{
	const int fd = connect_to_mortal(leave_a_byte_unread, _i);

	send_pattern(fd, 0, 10, 10);
	expect_pattern(fd, 0, 1);
	expect_reset(fd);
}
END_TEST

static void expect_all_or_a_reset(int fd, size_t size)
{
	static uint8_t bytes[65536];
	size_t total = 0;
	ssize_t got;

	while ((got = rrecv(fd, bytes, sizeof(bytes), 0)) > 0)
		total += (size_t)got;
	require(got ? errno == ECONNRESET && end != exit : total == size,
		"rrecv gave %zd after %zu bytes: %m", got, total);
	reap();
	assert_ok(rclose(fd));
}

static void send_many(int fd)
{
	send_pattern(fd, 0, (size_t)MANY_SENDS * PIECE, PIECE);
	end(EXIT_SUCCESS);
}

START_TEST(a_burst_is_never_cut_short_in_silence)
{
	const int fd = connect_to_mortal(send_many, _i);

	expect_all_or_a_reset(fd, (size_t)MANY_SENDS * PIECE);
}
END_TEST

static void lose_the_last_send(int fd)
{
	static char bytes[MUCH];

	ck_assert_int_eq(rsend(fd, bytes, sizeof(bytes), MSG_DONTWAIT), sizeof(bytes));
	swallow_sends();

	end(EXIT_SUCCESS);
}

START_TEST(a_send_that_never_left_gives_no_end_of_file)
{
	const int fd = connect_to_mortal(lose_the_last_send, _i);

	expect_all_or_a_reset(fd, MUCH);
}
END_TEST

static void echo_and_idle(int fd)
{
	for (uint64_t i = 0; i < MANY_SENDS; i++) {
		expect_pattern(fd, i, 1);
		send_pattern(fd, i, 1, 1);
	}
	expect_pattern(fd, 0, 1);
	pause();
}

/* The peer's last act is a receive, so only its timer can say that the burst is over. */
START_TEST(a_peer_that_is_killed_while_idle_gives_an_end_of_file)
{
	const int fd = connect_to_mortal(echo_and_idle, 2);

	for (uint64_t i = 0; i < MANY_SENDS; i++) {
		send_pattern(fd, i, 1, 1);
		expect_pattern(fd, i, 1);
	}
	send_pattern(fd, 0, 1, 1);
	sleep(1);
	assert_ok(kill(peer, SIGKILL));
	expect_end_of_file(fd);
}
END_TEST

static void close_and_end(int unused)
{
	(void)unused;
	assert_ok(rclose(served));
	_exit(EXIT_SUCCESS);
}

static void send_slowly(int fd)
{
	served = fd;
	send_pattern(fd, 0, 134000, 134000);
	end(EXIT_SUCCESS);
}

/* The reader frees a buffer, and says so, while the sender's TCP socket still has the rest. */
START_TEST(a_slow_link_cuts_nothing_short)
{
	int fd;

	fabric_command("slow-loopback on");
	end = _i ? exit : close_and_end;
	fd = connect_to(start_server(fabric_address(FIRST_DEVICE, AF_INET), send_slowly, &peer));
	expect_pattern(fd, 0, 134000);
	expect_end_of_file(fd);
	fabric_command("slow-loopback off");
}
END_TEST

static void add_tests(TCase *tests)
{
	const int count = ARRAY_SIZE(endings);

	tcase_add_loop_test(tests, a_last_send_arrives_and_the_end_of_file_follows, 0, count);
	tcase_add_loop_test(tests, an_answer_to_a_half_close_ends_in_an_end_of_file, 0, 2 * count);
	tcase_add_loop_test(tests, queued_data_arrives_and_starts_no_burst, 0, count);
	tcase_add_loop_test(tests, unread_data_gives_a_reset, 0, count);
	tcase_add_loop_test(tests, a_burst_is_never_cut_short_in_silence, 0, count);
	/* exit() would wait for the send. */
	tcase_add_loop_test(tests, a_send_that_never_left_gives_no_end_of_file, 1, count);
	tcase_add_test(tests, a_peer_that_is_killed_while_idle_gives_an_end_of_file);
	/* Only Soft-iWARP's traffic within a host passes the loopback interface. */
	if (fabric_has(FABRIC_IWARP))
		tcase_add_loop_test(tests, a_slow_link_cuts_nothing_short, 0, 2);
}

const struct test_suite deaths_suite = { "deaths", FABRIC_DEVICES, add_tests, true };
