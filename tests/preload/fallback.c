// SPDX-License-Identifier: BSD-2-Clause
/* Choosing between RDMA and TCP. Not for Soft-iWARP, whose requests reach a TCP listener. */
#include <netdb.h>

#include "sockets.h"

static void set_options(int fd)
{
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_option(fd, SOL_SOCKET, SO_RCVBUF, 20000);
	set_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, 70000);
}

static void assert_options(int fd)
{
	ck_assert_int_eq(get_option(fd, IPPROTO_TCP, TCP_NODELAY), 1);
	ck_assert_int_eq(get_option(fd, SOL_SOCKET, SO_RCVBUF), 40000);
	ck_assert_int_eq(get_option(fd, IPPROTO_TCP, TCP_USER_TIMEOUT), 70000);
}

/* The first listener has no RDMA port, and the second no RDMA listener. */
START_TEST(a_blocking_connect_keeps_its_options_and_address)
{
	const union address address = _i ? first_address() : parse_address("127.0.0.9", 0);
	const int listener = plain_listener(address);
	union address before;
	union address after;
	struct link link;
	int client;

	allow_fallback();
	client = new_socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC);
	set_options(client);
	assert_ok(bind(client, &address.sa, sizeof(address.sin)));
	before = name_of(client);
	link = join(client, listener);
	after = name_of(client);
	assert_talk_by_tcp(client, link.server);
	assert_options(client);
	ck_assert_mem_eq(&before.sin, &after.sin, sizeof(before.sin));
	ck_assert_int_eq(get_option(client, SOL_SOCKET, SO_REUSEADDR), 0);
	ck_assert_int_eq(fcntl(client, F_GETFD), FD_CLOEXEC);
	ck_assert_int_eq(fcntl(client, F_GETFL) & O_NONBLOCK, 0);
	assert_fails(start_connect(client, name_of(listener)), EISCONN);
	assert_traced("fd %d uses TCP: RDMA cannot connect", client);
}
END_TEST

START_TEST(options_reach_rdma_too)
{
	int client;

	allow_fallback();
	client = new_socket(AF_INET, SOCK_STREAM);
	set_options(client);
	assert_talk_by_rdma(client, join(client, new_listener(first_address())).server);
	assert_options(client);
}
END_TEST

/* The whole attempt may be over before connect() returns. */
static int connect_without_waiting(union address address)
{
	const int fd = new_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

	require(!start_connect(fd, address) || errno == EINPROGRESS, "connect: %m");
	return fd;
}

START_TEST(each_wait_sees_tcp_connect)
{
	const int listener = plain_listener(first_address());

	allow_fallback();
	for (int i = 0; i < WAITERS; i++) {
		const int client = connect_without_waiting(name_of(listener));

		set_options(client);
		ck_assert_int_eq(waiters[i](client, POLLOUT, WAIT_LIMIT_MS, NULL), 1);
		ck_assert_int_eq(get_option(client, SOL_SOCKET, SO_ERROR), 0);
		assert_talk_by_tcp(client, accept_next(listener));
		assert_options(client);
		ck_assert(fcntl(client, F_GETFL) & O_NONBLOCK);
	}
}
END_TEST

START_TEST(each_wait_sees_both_refuse)
{
	const union address nobody = name_of(plain_socket(SOCK_STREAM, first_address()));

	allow_fallback();
	assert_fails(start_connect(new_socket(AF_INET, SOCK_STREAM), nobody), ECONNREFUSED);
	for (int i = 0; i < WAITERS; i++) {
		const int client = new_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

		ck_assert_int_eq(start_connect(client, nobody), -1);
		if (errno == ECONNREFUSED)
			continue;
		ck_assert_int_eq(waiters[i](client, POLLOUT, WAIT_LIMIT_MS, NULL), 1);
		ck_assert_int_eq(get_option(client, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
		ck_assert_int_eq(get_option(client, SOL_SOCKET, SO_ERROR), 0);
	}
}
END_TEST

START_TEST(a_retry_on_the_same_socket_starts_with_rdma)
{
	const union address address = first_address();
	int listener;
	int client;

	allow_fallback();
	listener = new_socket(AF_INET, SOCK_STREAM);
	client = new_socket(AF_INET, SOCK_STREAM);
	set_options(client);
	assert_ok(bind(listener, &address.sa, sizeof(address.sin)));
	assert_fails(start_connect(client, name_of(listener)), ECONNREFUSED);
	assert_ok(listen(listener, 1));
	assert_talk_by_rdma(client, join(client, listener).server);
	assert_options(client);
}
END_TEST

START_TEST(a_set_follows_its_socket_to_tcp)
{
	const int listener = plain_listener(first_address());
	int client;
	int set;

	allow_fallback();
	client = new_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
	set = new_set_with(client, EPOLLOUT | (_i ? EPOLLONESHOT : EPOLLET));
	require(!start_connect(client, name_of(listener)) || errno == EINPROGRESS, "connect: %m");
	ck_assert_uint_eq(next_events(set, client, WAIT_LIMIT_MS), EPOLLOUT);
	ck_assert_uint_eq(next_events(set, client, 0), 0);
	watch(set, EPOLL_CTL_MOD, client, EPOLLIN);
	put_text(accept_next(listener), "x");
	ck_assert_uint_eq(next_events(set, client, WAIT_LIMIT_MS), EPOLLIN);
}
END_TEST

/* An RDMA listener on this port that never answers. */
static void ignore_requests(union address address)
{
	open_listener(RDMA_PS_TCP, address);
}

START_TEST(a_silent_peer_is_given_up)
{
	const int listener = plain_listener(first_address());
	int client;

	allow_fallback();
	setenv("RDMACM_PRELOAD_CONNECT_MS", "100", 1);
	ignore_requests(name_of(listener));
	client = _i ? connect_without_waiting(name_of(listener)) : new_client(name_of(listener));
	ck_assert_int_eq(waiters[0](client, POLLOUT, WAIT_LIMIT_MS, NULL), 1);
	assert_talk_by_tcp(client, accept_next(listener));
	assert_traced("fd %d uses TCP: RDMA cannot connect: Connection timed out", client);
}
END_TEST

START_TEST(an_attempt_can_be_called_off)
{
	const union address silent = name_of(plain_listener(first_address()));
	int client;

	allow_fallback();
	ignore_requests(silent);
	client = connect_without_waiting(silent);
	assert_ok(connect(client, &(struct sockaddr){ AF_UNSPEC, "" }, sizeof(struct sockaddr)));
	assert_ok(fcntl(client, F_SETFL, 0));
	assert_talk_by_rdma(client, join(client, new_listener(first_address())).server);
}
END_TEST

START_TEST(the_user_timeout_limits_an_rsockets_connect)
{
	const union address address = name_of(plain_listener(first_address()));
	const int fd = rsocket(AF_INET, SOCK_STREAM, 0);

	ignore_requests(address);
	assert_ok(rsetsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){ 100 }, sizeof(int)));
	assert_fails(rconnect(fd, &address.sa, sizeof(address.sin)), ETIMEDOUT);
}
END_TEST

START_TEST(strict_mode_leaves_tcp_alone)
{
	const int listener = plain_listener(first_address());
	const int blocking = new_socket(AF_INET, SOCK_STREAM);
	const int other = new_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

	assert_fails(start_connect(blocking, name_of(listener)), ECONNREFUSED);
	assert_fails(start_connect(other, name_of(listener)), EINPROGRESS);
	ck_assert_int_eq(waiters[0](other, POLLOUT, WAIT_LIMIT_MS, NULL), 1);
	ck_assert_int_eq(get_option(other, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	ck_assert(!is_readable(listener, 0));
	assert_traced("may not fall back");
}
END_TEST

START_TEST(a_listener_hears_only_rdma_by_default)
{
	union address address;

	allow_fallback();
	address = name_of(new_listener(first_address()));
	assert_fails(start_connect(plain_socket(SOCK_STREAM, first_address()), address),
		     ECONNREFUSED);
}
END_TEST

START_TEST(a_listener_for_both_serves_both)
{
	int listener;
	int client;

	setenv("RDMACM_PRELOAD_LISTEN", "both", 1);
	listener = new_listener(first_address());
	assert_traced("fd %d uses RDMA and TCP", listener);
	for (int i = 0; i < 2 * FIRST_WAITER_WITH_MASK; i++) {
		int server;

		ck_assert_int_eq(waiters[i / 2](listener, POLLIN, 0, NULL), 0);
		client = (i % 2 ? plain_client : new_client)(name_of(listener));
		ck_assert_int_eq(waiters[i / 2](listener, POLLIN, WAIT_LIMIT_MS, NULL), 1);
		server = accept(listener, NULL, NULL);
		(i % 2 ? assert_talk_by_tcp : assert_talk_by_rdma)(client, server);
		assert_traced("fd %d uses %s", server, i % 2 ? "TCP: the client came" : "RDMA");
	}
	assert_ok(fcntl(listener, F_SETFL, O_NONBLOCK));
	assert_fails(accept(listener, NULL, NULL), EAGAIN);
}
END_TEST

/* Even in strict mode, and with datagrams selected. */
START_TEST(a_name_server_is_reached_by_the_kernel)
{
	const union address own = first_address();
	const union address address = with_port(&own.sa, 53);
	const int datagrams = plain_socket(SOCK_DGRAM, address);
	const int listener = plain_listener(address);
	struct link link;
	int fd;

	write_config("* * * *\n");
	link = join(new_socket(AF_INET, SOCK_STREAM), listener);
	assert_talk_by_tcp(link.client, link.server);
	assert_traced("fd %d uses TCP: it talks to a name server", link.client);

	fd = new_socket(AF_INET, SOCK_DGRAM);
	ck_assert_int_eq(sendto(fd, "query", 5, 0, &address.sa, sizeof(address.sin)), 5);
	expect_text(datagrams, "query");
	fd = new_socket(AF_INET, SOCK_DGRAM);
	assert_ok(start_connect(fd, address));
	assert_ok(start_connect(datagrams, name_of(fd)));
	assert_talk(fd, datagrams);
	assert_traced("fd %d uses UDP: it talks to a name server", fd);
}
END_TEST

START_TEST(names_are_looked_up)
{
	const struct addrinfo hints = { .ai_family = AF_INET, .ai_flags = AI_ADDRCONFIG };
	const union address loopback = parse_address("127.0.0.1", 0);
	struct addrinfo *found;

	write_config("* * * *\n");
	new_link();
	assert_ok(getaddrinfo("localhost", NULL, &hints, &found));
	ck_assert(same_host(found->ai_addr, &loopback.sa));
	freeaddrinfo(found);
}
END_TEST

static void add_tests(TCase *tests)
{
	use_fresh_settings(tests);
	tcase_add_loop_test(tests, a_blocking_connect_keeps_its_options_and_address, 0, 2);
	tcase_add_test(tests, options_reach_rdma_too);
	tcase_add_test(tests, each_wait_sees_tcp_connect);
	tcase_add_test(tests, each_wait_sees_both_refuse);
	tcase_add_test(tests, a_retry_on_the_same_socket_starts_with_rdma);
	tcase_add_loop_test(tests, a_set_follows_its_socket_to_tcp, 0, 2);
	tcase_add_loop_test(tests, a_silent_peer_is_given_up, 0, 2);
	tcase_add_test(tests, an_attempt_can_be_called_off);
	tcase_add_test(tests, the_user_timeout_limits_an_rsockets_connect);
	tcase_add_test(tests, strict_mode_leaves_tcp_alone);
	tcase_add_test(tests, a_listener_hears_only_rdma_by_default);
	tcase_add_test(tests, a_listener_for_both_serves_both);
	tcase_add_test(tests, a_name_server_is_reached_by_the_kernel);
	tcase_add_test(tests, names_are_looked_up);
}

const struct test_suite fallback_suite = { "fallback", FABRIC_IB_CM, add_tests, true };
