// SPDX-License-Identifier: BSD-2-Clause
/* RDMAV_FORK_SAFE=1: servers that accept and then fork. */
#include "sockets.h"

enum {
	CLIENTS = 3
};

/* Through a copy, as a server does that puts the connection on standard input. */
static void converse(int accepted)
{
	const int fd = dup(accepted);

	assert_ok(close(accepted));
	put_text(fd, "welcome");
	expect_text(fd, "question");
	ck_assert(is_on_rdma(fd));
	put_text(fd, "answer");
	expect_end(fd);
}

static int expected_clients;

static void serve(int listener)
{
	pid_t workers[CLIENTS];
	const int count = expected_clients;

	for (int i = 0; i < count; i++) {
		const int fd = accept_next(listener);

		workers[i] = start_child(converse, fd);
		assert_ok(close(fd));
	}
	for (int i = 0; i < count; i++)
		await_success(workers[i]);
}

static union address start_server(int clients, pid_t *server)
{
	int listener;

	setenv("RDMAV_FORK_SAFE", "1", 1);
	expected_clients = clients;
	listener = new_listener(first_address());
	*server = start_child(serve, listener);
	return name_of(listener);
}

static void finish_talk(int fd)
{
	put_text(fd, "question");
	expect_text(fd, "answer");
	ck_assert(is_on_rdma(fd));
	assert_traced("fd %d uses RDMA: fork mode has moved it", fd);
	assert_ok(close(fd));
}

START_TEST(workers_serve_clients_at_the_same_time)
{
	pid_t server;
	const union address address = start_server(CLIENTS, &server);
	int clients[CLIENTS];

	for (int i = 0; i < CLIENTS; i++) {
		clients[i] = new_client(address);
		expect_text(clients[i], "welcome");
	}
	for (int i = CLIENTS - 1; i >= 0; i--)
		finish_talk(clients[i]);
	await_success(server);
}
END_TEST

START_TEST(a_connect_stays_non_blocking)
{
	pid_t server;
	const union address address = start_server(1, &server);
	const int fd = new_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
	char byte;

	assert_fails(start_connect(fd, address), EINPROGRESS);
	ck_assert_int_eq(waiters[_i](fd, POLLOUT, WAIT_LIMIT_MS, NULL), 1);
	ck_assert_int_eq(get_option(fd, SOL_SOCKET, SO_ERROR), 0);
	ck_assert_int_eq(waiters[_i](fd, POLLIN, WAIT_LIMIT_MS, NULL), 1);
	expect_text(fd, "welcome");
	assert_fails((int)read(fd, &byte, 1), EAGAIN);
	finish_talk(fd);
	await_success(server);
}
END_TEST

START_TEST(a_peer_on_plain_tcp_is_served_if_it_speaks_first)
{
	int listener;
	int client;
	struct link link;

	allow_fallback();
	setenv("RDMAV_FORK_SAFE", "1", 1);
	listener = new_listener(first_address());
	client = plain_client(name_of(listener));
	link.server = accept_next(listener);
	put_text(client, "hello");
	ck_assert_int_eq(syscall(SYS_recvfrom, link.server, &(char){ 0 }, 1, MSG_PEEK, 0, 0), 1);
	expect_text(link.server, "hello");
	assert_talk_by_tcp(client, link.server);
	assert_traced("fd %d uses TCP: the client is not in fork mode", link.server);

	link = join(new_socket(AF_INET, SOCK_STREAM), plain_listener(first_address()));
	assert_talk_by_tcp(link.server, link.client);
	assert_traced("fd %d uses TCP: the server is not in fork mode", link.client);
}
END_TEST

static int greet(void *fd)
{
	return (int)write(*(int *)fd, "welcome", strlen("welcome"));
}

/* The second time, the client speaks while the server waits, and the port then comes free. */
START_TEST(no_go_ahead_is_sent_for_a_taken_port_or_to_a_client_that_gave_up)
{
	const int other = rsocket(AF_INET, SOCK_STREAM, 0);
	struct background greeter;
	union address address;
	struct link link;

	allow_fallback();
	setenv("RDMAV_FORK_SAFE", "1", 1);
	link.listener = new_listener(first_address());
	address = name_of(link.listener);
	assert_ok(rbind(other, &address.sa, sizeof(address.sin)));
	assert_ok(rlisten(other, 1));
	link.client = plain_client(address);
	link.server = accept_next(link.listener);
	background_start(&greeter, greet, &link.server);
	if (_i) {
		background_await_sleep(&greeter, SYS_clock_nanosleep);
		put_text(link.client, "hello");
		assert_ok(rclose(other));
	}
	ck_assert_int_eq(background_finish(&greeter), strlen("welcome"));
	expect_text(link.client, "welcome");
}
END_TEST

START_TEST(a_client_follows_the_address_that_answered)
{
	pid_t server;
	const union address address = start_server(1, &server);
	const int fd = new_socket(AF_INET, SOCK_STREAM);

	assert_fails(start_connect(fd, name_of(plain_socket(SOCK_STREAM, first_address()))),
		     ECONNREFUSED);
	assert_ok(start_connect(fd, address));
	expect_text(fd, "welcome");
	finish_talk(fd);
	await_success(server);
}
END_TEST

static void add_tests(TCase *tests)
{
	use_fresh_settings(tests);
	tcase_add_test(tests, workers_serve_clients_at_the_same_time);
	tcase_add_loop_test(tests, a_connect_stays_non_blocking, 0, FIRST_WAITER_WITH_MASK);
	tcase_add_test(tests, a_peer_on_plain_tcp_is_served_if_it_speaks_first);
	tcase_add_loop_test(tests, no_go_ahead_is_sent_for_a_taken_port_or_to_a_client_that_gave_up,
			    0, 2);
	tcase_add_test(tests, a_client_follows_the_address_that_answered);
}

const struct test_suite fork_mode_suite = { "fork_mode", FABRIC_IB_CM, add_tests, true };
