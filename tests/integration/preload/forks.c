// SPDX-License-Identifier: BSD-2-Clause
/* Other processes use a connection that is on RDMA: after fork() or daemon(), or by SCM_RIGHTS. */
#include "passing.h"
#include "sockets.h"
#include "suites.h"

enum {
	UNREAD = 20000,
	TURNS = 6,
};

static void answer(int fd)
{
	expect_text(fd, "question");
	put_text(fd, "answer");
}

static void ask(int fd)
{
	put_text(fd, "question");
	expect_text(fd, "answer");
}

static void read_on_and_answer(int fd)
{
	expect_pattern(fd, 1, UNREAD - 1);
	answer(fd);
}

static void leave_unread(int from, int to)
{
	put_pattern(from, 0, UNREAD);
	expect_pattern(to, 0, 1);
}

/* The second time, the parent closes its copy, as socat and sshd do. */
START_TEST(a_child_reads_on_where_its_parent_stopped)
{
	const struct link link = new_link();
	pid_t child;

	leave_unread(link.client, link.server);
	child = start_child(read_on_and_answer, link.server);
	if (_i)
		assert_ok(close(link.server));
	ask(link.client);
	await_success(child);
	if (_i)
		expect_end(link.client);
	else
		assert_talk_by_rdma(link.client, link.server);
}
END_TEST

static void do_nothing(int fd)
{
	(void)fd;
}

static void close_copy(int fd)
{
	assert_ok(close(fd));
}

START_TEST(a_child_that_only_exits_or_closes_leaves_it_on_rdma)
{
	const struct link link = new_link();
	const int64_t before = tcp_bytes(link.server);

	leave_unread(link.client, link.server);
	await_success(start_child(_i ? close_copy : do_nothing, link.server));
	expect_pattern(link.server, 1, UNREAD - 1);
	assert_talk(link.client, link.server);
	assert_no_tcp_since(link.server, before);
}
END_TEST

static int turns[2];

static void take_turn(int fd, size_t turn)
{
	expect_pattern(fd, turn * 1000, 1000);
	put_pattern(fd, turn * 1000, 1000);
}

static void take_odd_turns(int fd)
{
	for (size_t turn = 1; turn < TURNS; turn += 2) {
		expect_text(turns[1], "!");
		take_turn(fd, turn);
		put_text(turns[1], "!");
	}
}

START_TEST(parent_and_child_take_turns)
{
	const struct link link = new_link();
	pid_t child;

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, turns));
	put_pattern(link.client, 0, TURNS * 1000);
	child = start_child(take_odd_turns, link.server);
	for (size_t turn = 0; turn < TURNS; turn += 2) {
		take_turn(link.server, turn);
		put_text(turns[0], "!");
		expect_text(turns[0], "!");
	}
	await_success(child);
	expect_pattern(link.client, 0, TURNS * 1000);
}
END_TEST

static void write_much(int fd)
{
	put_pattern(fd, 0, 2 * MIB);
}

static void echo_much(int fd, int control)
{
	(void)control;
	for (size_t done = 0; done < 2 * MIB; done += 16384) {
		expect_pattern(fd, done, 16384);
		put_pattern(fd, done, 16384);
	}
}

/* As rsync does. */
START_TEST(a_child_writes_while_its_parent_reads)
{
	const struct peer peer = start_peer(echo_much);
	const pid_t child = start_child(write_much, peer.fd);

	expect_pattern(peer.fd, 0, 2 * MIB);
	await_success(child);
	await_success(peer.pid);
}
END_TEST

static void answer_in_grandchild(int fd)
{
	await_success(start_child(read_on_and_answer, fd));
}

START_TEST(a_grandchild_uses_the_connection)
{
	const struct link link = new_link();
	pid_t child;

	leave_unread(link.client, link.server);
	child = start_child(answer_in_grandchild, link.server);
	ask(link.client);
	await_success(child);
}
END_TEST

/* daemon() forks and exits inside libc, where no wrapper sees it. */
static void detach_and_answer(int fd, int control)
{
	expect_pattern(fd, 0, 1);
	assert_ok(daemon(true, true));
	expect_text(control, "orphan");
	read_on_and_answer(fd);
}

static void leave_it_to_a_child(int fd, int control)
{
	expect_pattern(fd, 0, 1);
	if (fork())
		_exit(EXIT_SUCCESS);
	expect_text(control, "orphan");
	read_on_and_answer(fd);
}

START_TEST(a_child_goes_on_after_its_parent_has_exited)
{
	const struct peer peer = start_peer(_i ? detach_and_answer : leave_it_to_a_child);

	put_pattern(peer.fd, 0, UNREAD);
	await_success(peer.pid);
	put_text(peer.control, "orphan");
	ask(peer.fd);
	expect_end(peer.fd);
}
END_TEST

static void welcome_and_echo(int fd)
{
	char byte;

	put_text(fd, "welcome");
	while (read(fd, &byte, 1) == 1)
		put_text(fd, "?");
}

static void serve_by_forking(int listener)
{
	pid_t workers[3];

	for (size_t i = 0; i < ARRAY_SIZE(workers); i++) {
		const int fd = accept_next(listener);

		workers[i] = start_child(welcome_and_echo, fd);
		assert_ok(close(fd));
	}
	for (size_t i = 0; i < ARRAY_SIZE(workers); i++)
		await_success(workers[i]);
}

START_TEST(the_connections_of_a_forking_server_move)
{
	const int listener = new_listener(first_address());
	const pid_t server = start_child(serve_by_forking, listener);
	int clients[3];

	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		clients[i] = new_client(name_of(listener));
		expect_text(clients[i], "welcome");
		exchange_until_moved(clients[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		assert_ok(close(clients[i]));
	await_success(server);
}
END_TEST

static void take_and_answer(int channel)
{
	read_on_and_answer(take_descriptor(channel));
}

/* The second time, the sender closes its copy. */
START_TEST(a_passed_socket_brings_its_unread_bytes)
{
	struct link link;
	pid_t receiver;
	int ends[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	receiver = start_child(take_and_answer, ends[1]);
	link = new_link();
	leave_unread(link.client, link.server);
	assert_ok(pass_descriptor(ends[0], link.server));
	if (_i)
		assert_ok(close(link.server));
	ask(link.client);
	await_success(receiver);
	if (_i)
		expect_end(link.client);
	else
		assert_talk(link.client, link.server);
}
END_TEST

START_TEST(a_socket_that_was_passed_before_it_was_busy_serves_both_holders)
{
	const struct link link = link_at(first_address());
	int ends[2];
	int copy;

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	assert_ok(pass_descriptor(ends[0], link.server));
	assert_talk_by_tcp(link.client, link.server);
	copy = take_descriptor(ends[1]);
	assert_talk(link.client, copy);
	assert_talk(link.client, link.server);
}
END_TEST

static void add_tests(TCase *tests)
{
	use_moved_connections(tests);
	tcase_add_loop_test(tests, a_child_reads_on_where_its_parent_stopped, 0, 2);
	tcase_add_loop_test(tests, a_child_that_only_exits_or_closes_leaves_it_on_rdma, 0, 2);
	tcase_add_test(tests, parent_and_child_take_turns);
	tcase_add_test(tests, a_child_writes_while_its_parent_reads);
	tcase_add_test(tests, a_grandchild_uses_the_connection);
	tcase_add_loop_test(tests, a_child_goes_on_after_its_parent_has_exited, 0, 2);
	tcase_add_test(tests, the_connections_of_a_forking_server_move);
	tcase_add_loop_test(tests, a_passed_socket_brings_its_unread_bytes, 0, 2);
	tcase_add_test(tests, a_socket_that_was_passed_before_it_was_busy_serves_both_holders);
}

const struct test_suite forks_suite = { "forks", FABRIC_DEVICES, add_tests, true };
