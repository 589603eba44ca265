// SPDX-License-Identifier: BSD-2-Clause
/* Peers that have no TCP. Not for Soft-iWARP, whose requests reach a TCP listener. */
#include "sockets.h"
#include "suites.h"

/* With a limit on connecting that a slow machine does not reach. */
static void allow_slow_connects(void)
{
	setenv("RDMACM_PRELOAD_CONNECT_MS", "60000", 1);
}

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

/* A port that TCP refuses, for as long as the test runs. */
static union address refusing_address(void)
{
	return name_of(plain_socket(SOCK_STREAM, first_address()));
}

static int new_rsocket_listener(union address address)
{
	const int listener = rsocket(AF_INET, SOCK_STREAM, 0);

	assert_ok(rbind(listener, &address.sa, sizeof(address.sin)));
	assert_ok(rlisten(listener, 8));
	return listener;
}

static void assert_talk_with_rsocket(int fd, int rs)
{
	char text[sizeof("question")] = "";

	require(rs >= 0, "no rsocket: %m");
	put_text(fd, "question");
	ck_assert_int_eq(rrecv(rs, text, sizeof(text) - 1, MSG_WAITALL), sizeof(text) - 1);
	ck_assert_str_eq(text, "question");
	ck_assert_int_eq(rsend(rs, "answer", 6, 0), 6);
	expect_text(fd, "answer");
	ck_assert(is_direct(fd));
}

START_TEST(a_blocking_connect_reaches_an_rsocket_server_with_its_options)
{
	const union address address = refusing_address();
	const int listener = new_rsocket_listener(address);
	int client;

	allow_slow_connects();
	client = new_socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC);
	set_options(client);
	assert_ok(start_connect(client, address));
	assert_talk_with_rsocket(client, raccept(listener, NULL, NULL));
	assert_options(client);
	ck_assert_int_eq(fcntl(client, F_GETFD), FD_CLOEXEC);
	ck_assert_int_eq(fcntl(client, F_GETFL) & O_NONBLOCK, 0);
	assert_fails(start_connect(client, address), EISCONN);
	assert_traced("fd %d uses RDMA", client);
}
END_TEST

/* The whole attempt may be over before connect() returns. */
static int connect_without_waiting(union address address)
{
	const int fd = new_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

	require(!start_connect(fd, address) || errno == EINPROGRESS, "connect: %m");
	return fd;
}

START_TEST(each_wait_sees_a_connect_reach_an_rsocket_server)
{
	const union address address = refusing_address();
	const int listener = new_rsocket_listener(address);

	allow_slow_connects();
	for (int i = 0; i < WAITERS; i++) {
		const int client = connect_without_waiting(address);

		set_options(client);
		ck_assert_int_eq(waiters[i](client, POLLOUT, WAIT_LIMIT_MS, NULL), 1);
		ck_assert_int_eq(get_option(client, SOL_SOCKET, SO_ERROR), 0);
		assert_talk_with_rsocket(client, raccept(listener, NULL, NULL));
		assert_options(client);
		ck_assert(fcntl(client, F_GETFL) & O_NONBLOCK);
	}
}
END_TEST

START_TEST(a_set_follows_its_socket_to_an_rsocket_server)
{
	const union address address = refusing_address();
	const int listener = new_rsocket_listener(address);
	int client;
	int set;

	allow_slow_connects();
	client = new_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
	set = new_set_with(client, EPOLLOUT | (_i ? EPOLLONESHOT : EPOLLET));
	require(!start_connect(client, address) || errno == EINPROGRESS, "connect: %m");
	ck_assert_uint_eq(next_events(set, client, WAIT_LIMIT_MS), EPOLLOUT);
	ck_assert_uint_eq(next_events(set, client, 0), 0);
	watch(set, EPOLL_CTL_MOD, client, EPOLLIN);
	ck_assert_int_eq(rsend(raccept(listener, NULL, NULL), "x", 1, 0), 1);
	ck_assert_uint_eq(next_events(set, client, WAIT_LIMIT_MS), EPOLLIN);
}
END_TEST

START_TEST(each_wait_sees_both_refuse)
{
	const union address nobody = refusing_address();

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

START_TEST(a_refused_socket_connects_by_tcp_when_it_tries_again)
{
	const int listener = plain_socket(SOCK_STREAM, first_address());
	const int client = new_socket(AF_INET, SOCK_STREAM);

	set_options(client);
	assert_fails(start_connect(client, name_of(listener)), ECONNREFUSED);
	assert_ok(listen(listener, 1));
	assert_talk(client, join(client, listener).server);
	ck_assert_int_gt(tcp_bytes(client), 0);
	assert_options(client);
}
END_TEST

/* An RDMA listener on this port that never answers. */
static void ignore_requests(union address address)
{
	open_listener(RDMA_PS_TCP, address);
}

START_TEST(a_silent_rdma_listener_leaves_the_refusal_standing)
{
	const union address address = refusing_address();
	int client;

	ignore_requests(address);
	client = new_socket(AF_INET, SOCK_STREAM | (_i ? SOCK_NONBLOCK : 0));
	ck_assert_int_eq(start_connect(client, address), -1);
	if (errno == EINPROGRESS) {
		ck_assert_int_eq(waiters[0](client, POLLOUT, WAIT_LIMIT_MS, NULL), 1);
		errno = get_option(client, SOL_SOCKET, SO_ERROR);
	}
	require(errno == ECONNREFUSED, "connect: %m");
}
END_TEST

START_TEST(an_attempt_can_be_called_off)
{
	const union address silent = refusing_address();
	int client;

	allow_slow_connects();
	ignore_requests(silent);
	client = connect_without_waiting(silent);
	ck_assert_int_eq(waiters[0](client, POLLOUT, 20, NULL), 0);
	assert_ok(connect(client, &(struct sockaddr){ AF_UNSPEC, "" }, sizeof(struct sockaddr)));
	assert_ok(fcntl(client, F_SETFL, 0));
	assert_talk(client, join(client, new_listener(first_address())).server);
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

START_TEST(a_server_that_has_tcp_is_not_asked_by_rdma)
{
	const int listener = plain_listener(first_address());
	const struct rdma_cm_id *impostor = open_listener(RDMA_PS_TCP, name_of(listener));
	const struct link link = join(new_socket(AF_INET, SOCK_STREAM), listener);

	assert_talk(link.client, link.server);
	ck_assert_int_gt(tcp_bytes(link.client), 0);
	assert_no_event(impostor->channel);
}
END_TEST

START_TEST(strict_mode_leaves_tcp_alone)
{
	const int listener = plain_listener(first_address());
	int other;

	setenv("RDMACM_PRELOAD_FALLBACK", "none", 1);
	assert_fails(start_connect(new_socket(AF_INET, SOCK_STREAM), name_of(listener)),
		     ECONNREFUSED);
	other = new_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
	assert_fails(start_connect(other, name_of(listener)), EINPROGRESS);
	ck_assert_int_eq(waiters[0](other, POLLOUT, WAIT_LIMIT_MS, NULL), 1);
	ck_assert_int_eq(get_option(other, SOL_SOCKET, SO_ERROR), ECONNREFUSED);
	ck_assert(!is_readable(listener, 0));
}
END_TEST

static int new_rsocket_client(union address address)
{
	const int rs = rsocket(AF_INET, SOCK_STREAM, 0);

	return rconnect(rs, &address.sa, sizeof(address.sin)) ? -1 : rs;
}

START_TEST(by_default_nothing_listens_by_rdma_on_a_servers_port)
{
	const struct link link = link_at(first_address());

	assert_fails(new_rsocket_client(name_of(link.listener)), ECONNREFUSED);
	assert_talk_by_rdma(link.client, link.server);
	assert_fails(new_rsocket_client(name_of(link.listener)), ECONNREFUSED);
	ck_assert(!is_readable(link.listener, 0));
}
END_TEST

START_TEST(a_listener_for_rdma_serves_rsockets_and_the_preload_but_not_tcp)
{
	int listener;
	int client;

	setenv("RDMACM_PRELOAD_LISTEN", "rdma", 1);
	allow_slow_connects();
	listener = new_listener(first_address());
	assert_fails(start_connect(plain_socket(SOCK_STREAM, first_address()), name_of(listener)),
		     ECONNREFUSED);
	client = new_rsocket_client(name_of(listener));
	assert_talk_with_rsocket(accept_next(listener), client);
	client = new_client(name_of(listener));
	assert_talk(client, accept_next(listener));
	ck_assert(is_direct(client));
}
END_TEST

START_TEST(a_listener_for_both_serves_both)
{
	int listener;
	int client;

	setenv("RDMACM_PRELOAD_LISTEN", "both", 1);
	listener = new_listener(first_address());
	for (int i = 0; i < 2 * FIRST_WAITER_WITH_MASK; i++) {
		int server;

		ck_assert_int_eq(waiters[i / 2](listener, POLLIN, 0, NULL), 0);
		client = (i % 2 ? plain_client : new_rsocket_client)(name_of(listener));
		ck_assert_int_eq(waiters[i / 2](listener, POLLIN, WAIT_LIMIT_MS, NULL), 1);
		server = accept(listener, NULL, NULL);
		(i % 2 ? assert_talk : assert_talk_with_rsocket)(server, client);
	}
	client = new_client(name_of(listener));
	assert_talk_by_rdma(client, accept_next(listener));
	assert_ok(fcntl(listener, F_SETFL, O_NONBLOCK));
	assert_fails(accept(listener, NULL, NULL), EAGAIN);
}
END_TEST

static void add_tests(TCase *tests)
{
	use_default_settings(tests);
	tcase_add_test(tests, a_blocking_connect_reaches_an_rsocket_server_with_its_options);
	tcase_add_test(tests, each_wait_sees_a_connect_reach_an_rsocket_server);
	tcase_add_loop_test(tests, a_set_follows_its_socket_to_an_rsocket_server, 0, 2);
	tcase_add_test(tests, each_wait_sees_both_refuse);
	tcase_add_test(tests, a_refused_socket_connects_by_tcp_when_it_tries_again);
	tcase_add_loop_test(tests, a_silent_rdma_listener_leaves_the_refusal_standing, 0, 2);
	tcase_add_test(tests, an_attempt_can_be_called_off);
	tcase_add_test(tests, the_user_timeout_limits_an_rsockets_connect);
	tcase_add_test(tests, a_server_that_has_tcp_is_not_asked_by_rdma);
	tcase_add_test(tests, strict_mode_leaves_tcp_alone);
	tcase_add_test(tests, by_default_nothing_listens_by_rdma_on_a_servers_port);
	tcase_add_test(tests, a_listener_for_rdma_serves_rsockets_and_the_preload_but_not_tcp);
	tcase_add_test(tests, a_listener_for_both_serves_both);
}

const struct test_suite rsocket_peers_suite = { "rsocket_peers", FABRIC_IB_CM, add_tests, true };
