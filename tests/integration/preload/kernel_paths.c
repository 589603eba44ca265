// SPDX-License-Identifier: BSD-2-Clause
/*
 * Calls that only the kernel's socket can serve. A moved connection returns for them, and a direct
 * one gives an error.
 */
#include <sys/ioctl.h>

#include "passing.h"
#include "sockets.h"
#include "suites.h"

START_TEST(dprintf_keeps_its_place_in_the_stream)
{
	const struct link link = new_link();

	put_text(link.client, "one ");
	ck_assert_int_eq(dprintf(link.client, "%d ", 2), 2);
	put_text(link.client, "three");
	expect_text(link.server, "one 2 three");
}
END_TEST

START_TEST(standard_streams_follow_dup2)
{
	const struct link link = new_link();
	char line[16];

	put_text(link.client, "line\n");
	ck_assert_int_eq(dup2(link.server, STDIN_FILENO), STDIN_FILENO);
	ck_assert_int_eq(dup2(link.server, STDOUT_FILENO), STDOUT_FILENO);
	ck_assert_pstr_eq(fgets(line, sizeof(line), stdin), "line\n");
	ck_assert_int_eq(printf("answer %d\n", 1), 9);
	assert_ok(fflush(stdout));
	expect_text(link.client, "answer 1\n");
}
END_TEST

START_TEST(a_socket_that_is_born_as_standard_output_serves_printf)
{
	const int listener = new_listener(first_address());
	const int client = new_client(name_of(listener));

	assert_ok(close(STDOUT_FILENO));
	ck_assert_int_eq(accept_next(listener), STDOUT_FILENO);
	assert_talk_by_tcp(client, STDOUT_FILENO);
	ck_assert_int_eq(printf("answer %d\n", 1), 9);
	assert_ok(fflush(stdout));
	expect_text(client, "answer 1\n");
}
END_TEST

static void splice_all(int from, int to, size_t size)
{
	while (size) {
		const ssize_t moved = splice(from, NULL, to, NULL, size, 0);

		require(moved > 0, "splice gave %zd: %m", moved);
		size -= (size_t)moved;
	}
}

/* As haproxy does, once it has read the headers. */
START_TEST(splice_relays_between_two_connections)
{
	const struct link in = new_link();
	const struct link out = new_link();
	int ends[2];

	assert_ok(pipe(ends));
	put_pattern(in.client, 0, 8100);
	expect_pattern(in.server, 0, 100);
	put_pattern(out.client, 0, 100);
	expect_pattern(out.server, 0, 1);
	for (size_t done = 100; done < 2000000; done += 8000) {
		splice_all(in.server, ends[1], 8000);
		splice_all(ends[0], out.client, 8000);
		put_pattern(in.client, done + 8000, 8000);
		expect_pattern(out.server, done - 99, 8000);
	}
}
END_TEST

START_TEST(urgent_data_arrives_at_its_mark)
{
	const struct link link = new_link();
	struct pollfd request = { link.server, POLLPRI, 0 };
	char byte;

	put_text(link.client, "before");
	ck_assert_int_eq(send(link.client, "!", 1, MSG_OOB), 1);
	put_text(link.client, "after");
	ck_assert_int_eq(poll(&request, 1, WAIT_LIMIT_MS), 1);
	ck_assert_int_eq(recv(link.server, &byte, 1, MSG_OOB), 1);
	ck_assert_int_eq(byte, '!');
	ck_assert_int_eq(sockatmark(link.server), 0);
	expect_text(link.server, "before");
	ck_assert_int_eq(sockatmark(link.server), 1);
	expect_text(link.server, "after");
}
END_TEST

START_TEST(a_low_water_mark_holds_input_back)
{
	const struct link link = new_link();

	put_text(link.client, "abc");
	await_input(link.server);
	set_option(link.server, SOL_SOCKET, SO_RCVLOWAT, 6);
	ck_assert(!is_readable(link.server, 20));
	put_text(link.client, "def");
	expect_text(link.server, "abcdef");
}
END_TEST

START_TEST(input_raises_sigio)
{
	const struct timespec limit = { .tv_sec = WAIT_LIMIT_MS / 1000 };
	struct link link;
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGIO);
	assert_ok(pthread_sigmask(SIG_BLOCK, &signals, NULL));
	link = new_link();
	assert_ok(fcntl(link.server, F_SETOWN, getpid()));
	assert_ok(_i ? ioctl(link.server, FIOASYNC, &(int){ 1 })
		     : fcntl(link.server, F_SETFL, O_ASYNC));
	put_text(link.client, "x");
	ck_assert_int_eq(sigtimedwait(&signals, NULL, &limit), SIGIO);
	expect_text(link.server, "x");
}
END_TEST

START_TEST(syscall_reads_and_writes_in_order)
{
	const struct link link = new_link();
	char byte;

	put_text(link.client, "ab");
	ck_assert_int_eq(syscall(SYS_read, link.server, &byte, 1), 1);
	ck_assert_int_eq(byte, 'a');
	ck_assert_int_eq(syscall(SYS_write, link.client, "c", 1), 1);
	expect_text(link.server, "bc");
	assert_talk_by_tcp(link.client, link.server);
}
END_TEST

/* libc's own function is as invisible to the preload as an inline system call. */
START_TEST(splice_is_refused_with_a_reason)
{
	const struct link link = new_link();
	int ends[2];

	assert_ok(pipe(ends));
	put_text(link.client, "kept");
	put_text(ends[1], "x");
	assert_fails((int)splice(link.server, NULL, ends[1], NULL, 1, 0), EINVAL);
	assert_fails((int)splice(ends[0], NULL, link.client, NULL, 1, 0), EINVAL);
	assert_traced("splice");
	expect_text(link.server, "kept");
	assert_talk_by_rdma(link.client, link.server);
}
END_TEST

static ssize_t by_dprintf(int fd)
{
	return dprintf(fd, "%c", 'x');
}

static ssize_t by_stdout(int fd)
{
	if (dup2(fd, STDOUT_FILENO) < 0 || putchar('x') == EOF || fflush(stdout))
		return -1;
	return 1;
}

static ssize_t by_syscall(int fd)
{
	return syscall(SYS_write, fd, "x", 1);
}

static ssize_t by_passed_copy(int fd)
{
	int ends[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	return pass_descriptor(ends[0], fd) ? -1 : write(take_descriptor(ends[1]), "x", 1);
}

static ssize_t (*const writers[])(int fd) = { by_dprintf, by_stdout, by_syscall, by_passed_copy };

START_TEST(a_write_arrives_or_fails)
{
	const struct link link = new_link();
	bool has_failed;

	signal(SIGPIPE, SIG_IGN);
	put_text(link.client, "<");
	has_failed = writers[_i](link.client) < 0;
	put_text(link.client, ">");
	expect_text(link.server, has_failed ? "<>" : "<x>");
}
END_TEST

START_TEST(a_read_gets_the_byte_or_fails)
{
	const struct link link = new_link();
	char byte = 0;
	ssize_t got;

	put_text(link.client, "xy");
	await_input(link.server);
	if (_i) {
		dup2(link.server, STDIN_FILENO);
		setvbuf(stdin, NULL, _IONBF, 0);
		got = fread(&byte, 1, 1, stdin) ? 1 : -!!ferror(stdin);
	} else {
		got = syscall(SYS_read, link.server, &byte, 1);
	}
	require(got < 0 || byte == 'x', "it has read %zd bytes: %#x", got, byte);
	expect_text(link.server, got < 0 ? "xy" : "y");
}
END_TEST

START_TEST(urgent_data_is_refused)
{
	const struct link link = new_link();

	assert_fails((int)send(link.client, "!", 1, MSG_OOB), EOPNOTSUPP);
	assert_talk_by_rdma(link.client, link.server);
}
END_TEST

static void add_direct_tests(TCase *tests)
{
	use_direct_connections(tests);
	tcase_add_test(tests, splice_is_refused_with_a_reason);
	tcase_add_loop_test(tests, a_write_arrives_or_fails, 0, ARRAY_SIZE(writers));
	tcase_add_loop_test(tests, a_read_gets_the_byte_or_fails, 0, 2);
	tcase_add_test(tests, urgent_data_is_refused);
}

static void add_moved_tests(TCase *tests)
{
	use_moved_connections(tests);
	tcase_add_test(tests, dprintf_keeps_its_place_in_the_stream);
	tcase_add_test(tests, standard_streams_follow_dup2);
	tcase_add_test(tests, a_socket_that_is_born_as_standard_output_serves_printf);
	tcase_add_test(tests, splice_relays_between_two_connections);
	tcase_add_test(tests, urgent_data_arrives_at_its_mark);
	tcase_add_test(tests, a_low_water_mark_holds_input_back);
	tcase_add_loop_test(tests, input_raises_sigio, 0, 2);
	tcase_add_test(tests, syscall_reads_and_writes_in_order);
}

const struct test_suite direct_kernel_paths_suite = { "direct_kernel_paths", FABRIC_DEVICES,
						      add_direct_tests, true };
const struct test_suite kernel_paths_suite = { "kernel_paths", FABRIC_DEVICES, add_moved_tests,
					       true };
