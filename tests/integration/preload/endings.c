// SPDX-License-Identifier: BSD-2-Clause
/* However a connection ends, a clean end of file means that every byte has arrived. */
#include <sys/wait.h>

#include "sockets.h"
#include "suites.h"

enum {
	LAST_WORDS = 100000
};

static void (*ending)(int status);

static void write_and_end(int fd, int control)
{
	put_pattern(fd, 0, LAST_WORDS);
	(void)control;
	ending(EXIT_SUCCESS);
}

static void exit_by_syscall(int status)
{
	syscall(SYS_exit_group, status);
}

static void (*const endings[])(int status) = { exit, _exit, _Exit, quick_exit, exit_by_syscall };

/* The reader starts only once the writer is gone. */
START_TEST(what_was_written_before_an_exit_arrives)
{
	struct peer peer;

	ending = endings[_i];
	peer = start_peer(write_and_end);
	await_success(peer.pid);
	expect_pattern(peer.fd, 0, LAST_WORDS);
	expect_end(peer.fd);
}
END_TEST

static void expect_all_or_a_reset(int fd, size_t size)
{
	const size_t got = take_pattern(fd, 0, SIZE_MAX);

	require(errno ? errno == ECONNRESET : got == size, "after %zu of %zu bytes: %m", got, size);
	if (errno && !uses_direct_connections())
		assert_traced("fd %d is reset: ", fd);
}

START_TEST(an_exit_cuts_nothing_short_in_silence)
{
	struct peer peer;

	ending = endings[_i];
	peer = start_peer(write_and_end);
	expect_all_or_a_reset(peer.fd, LAST_WORDS);
	await_success(peer.pid);
}
END_TEST

static void write_and_die(int fd, int control)
{
	(void)control;
	put_pattern(fd, 0, LAST_WORDS);
	raise(SIGKILL);
}

START_TEST(a_killed_writer_cuts_nothing_short_in_silence)
{
	expect_all_or_a_reset(start_peer(write_and_die).fd, LAST_WORDS);
}
END_TEST

START_TEST(a_peer_that_is_killed_with_a_request_unread_gives_a_reset)
{
	const struct peer peer = start_peer(wait_for_ever);

	put_text(peer.fd, "request");
	signal_child(peer.pid, SIGKILL);
	expect_reset(peer.fd);
	if (!uses_direct_connections())
		assert_traced("fd %d is reset: ", peer.fd);
}
END_TEST

START_TEST(each_wait_hears_of_a_killed_peer)
{
	const struct peer peer = start_peer(wait_for_ever);

	put_text(peer.fd, "request");
	assert_ok(kill(peer.pid, SIGKILL));
	ck_assert_int_eq(waiters[_i](peer.fd, POLLIN, WAIT_LIMIT_MS, NULL), 1);
	expect_reset(peer.fd);
	assert_fails((int)send(peer.fd, "x", 1, MSG_NOSIGNAL), EPIPE);
}
END_TEST

START_TEST(closing_with_input_unread_gives_a_reset)
{
	const struct link link = new_link();

	put_text(link.client, "request");
	await_input(link.server);
	assert_ok(close(link.server));
	expect_reset(link.client);
}
END_TEST

static void answer_and_abort(int fd, int control)
{
	(void)control;
	put_text(fd, "answer");
	await_input(fd);
	/* Closing with input unread sends a reset. */
	assert_ok(close(fd));
}

START_TEST(a_reset_outlasts_the_recvmmsg_that_it_ends)
{
	const struct peer peer = start_peer(answer_and_abort);
	char text[16];
	struct iovec iov = { text, sizeof(text) };
	struct mmsghdr messages[2] = { { .msg_hdr = { .msg_iov = &iov, .msg_iovlen = 1 } } };
	int got;

	messages[1] = messages[0];
	await_input(peer.fd);
	put_text(peer.fd, "request");
	got = recvmmsg(peer.fd, messages, 2, 0, NULL);
	/* The kernel's recvmmsg() reports a reset that has already come ahead of the data. */
	require(got == 1 || (got < 0 && errno == ECONNRESET), "recvmmsg gave %d: %m", got);
	if (got == 1)
		expect_reset(peer.fd);
}
END_TEST

START_TEST(the_linger_option_is_the_programs_own)
{
	const struct link link = new_link();
	struct linger linger = { -1, -1 };

	assert_ok(getsockopt(link.server, SOL_SOCKET, SO_LINGER, &linger,
			     &(socklen_t){ sizeof(linger) }));
	ck_assert_int_eq(linger.l_onoff, 0);
	assert_talk_by_rdma(link.client, link.server);
	linger = (struct linger){ .l_onoff = 1 };
	assert_ok(setsockopt(link.server, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
	assert_ok(close(link.server));
	expect_reset(link.client);
}
END_TEST

static void read_all_and_answer(int fd, int control)
{
	(void)control;
	expect_pattern(fd, 0, MIB / 8);
	expect_end(fd);
	put_text(fd, "answer");
}

START_TEST(an_answer_follows_a_half_close)
{
	const struct peer peer = start_peer(read_all_and_answer);

	put_pattern(peer.fd, 0, MIB / 8);
	assert_ok(shutdown(peer.fd, SHUT_WR));
	expect_text(peer.fd, "answer");
	expect_end(peer.fd);
	await_success(peer.pid);
}
END_TEST

static void read_when_told(int fd, int control)
{
	expect_text(control, "read");
	expect_all_or_a_reset(fd, 30000);
}

/* The peer cannot help with the return, and the close must not wait for ever. */
START_TEST(closing_on_a_stopped_peer_cuts_nothing_short_in_silence)
{
	const struct peer peer = start_peer(read_when_told);

	signal_child(peer.pid, SIGSTOP);
	put_pattern(peer.fd, 0, 30000);
	assert_ok(close(peer.fd));
	assert_ok(kill(peer.pid, SIGCONT));
	put_text(peer.control, "read");
	await_success(peer.pid);
}
END_TEST

static void die_and_leave_it_to_a_child(int fd, int control)
{
	await_input(fd);
	if (fork())
		raise(SIGKILL);
	expect_text(control, "read");
	expect_all_or_a_reset(fd, 30000);
	put_text(control, "done");
}

/* What the parent had not read was in its memory. */
START_TEST(the_child_of_a_killed_process_sees_no_gap)
{
	const struct peer peer = start_peer(die_and_leave_it_to_a_child);

	ck_assert_int_eq(send(peer.fd, pattern_at(0), 30000, MSG_NOSIGNAL), 30000);
	ck_assert_int_eq(waitpid(peer.pid, NULL, 0), peer.pid);
	assert_ok(close(peer.fd));
	put_text(peer.control, "read");
	expect_text(peer.control, "done");
}
END_TEST

START_TEST(a_change_of_user_cuts_nothing_short_in_silence)
{
	const struct link link = new_link();
	size_t got;

	put_pattern(link.client, 0, 10000);
	assert_ok(setuid(getuid()));
	send(link.client, pattern_at(10000), 10000, MSG_NOSIGNAL);
	got = take_pattern(link.server, 0, 20000);
	require(got == 20000 || errno, "the stream ends after %zu bytes", got);
}
END_TEST

static void write_and_end_thread(int fd, int control)
{
	(void)control;
	put_pattern(fd, 0, 30000);
	pthread_exit(NULL);
}

START_TEST(a_process_ends_with_its_last_thread)
{
	const struct peer peer = start_peer(write_and_end_thread);

	expect_pattern(peer.fd, 0, 30000);
	expect_end(peer.fd);
	await_success(peer.pid);
}
END_TEST

/* The fork starts a thread that would hand the listener over. */
static void listen_fork_and_end_thread(int unused)
{
	(void)unused;
	new_listener(first_address());
	if (!fork())
		_exit(EXIT_SUCCESS);
	pthread_exit(NULL);
}

START_TEST(a_forked_listener_keeps_no_process_alive)
{
	await_success(start_child(listen_fork_and_end_thread, -1));
}
END_TEST

static void restore_link(void)
{
	fabric_command(fabric_has(FABRIC_INFINIBAND) ? "port-up 3" : "port-up 2");
}

/* TCP goes by the loopback interface, so it is only RDMA that loses its link. */
START_TEST(a_lost_link_cuts_nothing_short_in_silence)
{
	const struct link link = link_at(fabric_address(OTHER_DEVICE, AF_INET));
	ssize_t sent;

	assert_ok(fcntl(link.client, F_SETFD, FD_CLOEXEC));
	assert_ok(fcntl(link.server, F_SETFD, FD_CLOEXEC));
	assert_talk_by_rdma(link.client, link.server);
	put_pattern(link.client, 0, 10000);
	assert_ok(atexit(restore_link));
	fabric_command(fabric_has(FABRIC_INFINIBAND) ? "port-down 3" : "port-down 2");
	sent = send(link.client, pattern_at(10000), 10000, MSG_NOSIGNAL);
	require(sent == 10000 || errno == ECONNRESET, "send gave %zd: %m", sent);
	assert_ok(close(link.client));
	expect_all_or_a_reset(link.server, 20000);
}
END_TEST

static void add_common_tests(TCase *tests)
{
	tcase_add_test(tests, a_killed_writer_cuts_nothing_short_in_silence);
	tcase_add_test(tests, a_peer_that_is_killed_with_a_request_unread_gives_a_reset);
	tcase_add_test(tests, closing_with_input_unread_gives_a_reset);
	tcase_add_test(tests, a_reset_outlasts_the_recvmmsg_that_it_ends);
	tcase_add_test(tests, the_linger_option_is_the_programs_own);
}

static void add_direct_tests(TCase *tests)
{
	use_direct_connections(tests);
	add_common_tests(tests);
	tcase_add_loop_test(tests, an_exit_cuts_nothing_short_in_silence, 0, 2);
	tcase_add_test(tests, a_forked_listener_keeps_no_process_alive);
	tcase_add_test(tests, a_change_of_user_cuts_nothing_short_in_silence);
}

static void add_moved_tests(TCase *tests)
{
	use_moved_connections(tests);
	add_common_tests(tests);
	tcase_add_loop_test(tests, what_was_written_before_an_exit_arrives, 0, ARRAY_SIZE(endings));
	tcase_add_loop_test(tests, each_wait_hears_of_a_killed_peer, 0, FIRST_WAITER_WITH_MASK);
	tcase_add_test(tests, an_answer_follows_a_half_close);
	tcase_add_test(tests, closing_on_a_stopped_peer_cuts_nothing_short_in_silence);
	tcase_add_test(tests, the_child_of_a_killed_process_sees_no_gap);
	tcase_add_test(tests, a_process_ends_with_its_last_thread);
	tcase_add_test(tests, a_lost_link_cuts_nothing_short_in_silence);
}

const struct test_suite direct_endings_suite = { "direct_endings", FABRIC_DEVICES, add_direct_tests,
						 true };
const struct test_suite endings_suite = { "endings", FABRIC_DEVICES, add_moved_tests, true };
