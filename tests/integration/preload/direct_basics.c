// SPDX-License-Identifier: BSD-2-Clause
/* Connecting and listening with RDMACM_PRELOAD_FALLBACK=none, on every fabric. */
#include "sockets.h"
#include "suites.h"

START_TEST(a_connection_goes_by_rdma)
{
	const int family = _i ? AF_INET6 : AF_INET;
	const int listener = new_listener(fabric_address(FIRST_DEVICE, family));
	const struct link link = join(new_socket(family, SOCK_STREAM), listener);
	const union address client = name_of(link.client);
	union address peer;
	socklen_t size = sizeof(peer);

	assert_talk_by_rdma(link.client, link.server);
	assert_ok(getpeername(link.server, &peer.sa, &size));
	ck_assert(same_host(&peer.sa, &client.sa));
	assert_traced("fd %d uses RDMA: it listens", listener);
	assert_traced("fd %d uses RDMA: it connects", link.client);
	assert_traced("fd %d uses RDMA: it was accepted", link.server);

	assert_ok(shutdown(link.client, SHUT_WR));
	expect_end(link.server);
	put_text(link.server, "last");
	assert_ok(close(link.server));
	expect_text(link.client, "last");
	expect_end(link.client);
}
END_TEST

START_TEST(a_bound_client_keeps_its_port)
{
	const union address address = first_address();
	const int listener = new_listener(address);
	const int client = new_socket(AF_INET, SOCK_STREAM);
	union address own;
	union address peer;
	int server;

	assert_ok(bind(client, &address.sa, sizeof(address.sin)));
	own = name_of(client);
	server = join(client, listener).server;
	assert_talk_by_rdma(client, server);
	assert_ok(getpeername(server, &peer.sa, &(socklen_t){ sizeof(peer) }));
	ck_assert_uint_eq(address_port(&peer.sa), address_port(&own.sa));
	ck_assert_int_eq(get_option(client, SOL_SOCKET, SO_REUSEADDR), 0);
}
END_TEST

START_TEST(a_wildcard_listener_hears_loopback)
{
	const int listener = new_listener(with_port(&(struct sockaddr){ AF_INET, "" }, 80));
	const int client = new_client(parse_address("127.0.0.1", 80));

	assert_talk_by_rdma(client, accept_next(listener));
}
END_TEST

START_TEST(a_listener_shows_its_state)
{
	const int listener = new_listener(first_address());

	/* The state is the first byte, and is followed by counters that are 0. */
	ck_assert_int_eq(le32toh(get_option(listener, IPPROTO_TCP, TCP_INFO)), TCP_LISTEN);
	ck_assert_int_eq(get_option(listener, SOL_SOCKET, SO_ACCEPTCONN), 1);
	assert_ok(shutdown(listener, SHUT_RD));
	ck_assert_int_eq(get_option(listener, SOL_SOCKET, SO_ACCEPTCONN), 0);
}
END_TEST

START_TEST(strict_mode_reports_a_refusal)
{
	const union address nobody = name_of(plain_socket(SOCK_STREAM, first_address()));

	assert_fails(start_connect(new_socket(AF_INET, SOCK_STREAM), nobody), ECONNREFUSED);
}
END_TEST

static void add_tests(TCase *tests)
{
	use_direct_connections(tests);
	tcase_add_loop_test(tests, a_connection_goes_by_rdma, 0, 2);
	tcase_add_test(tests, a_bound_client_keeps_its_port);
	tcase_add_test(tests, a_wildcard_listener_hears_loopback);
	tcase_add_test(tests, a_listener_shows_its_state);
	tcase_add_test(tests, strict_mode_reports_a_refusal);
}

const struct test_suite direct_basics_suite = { "direct_basics", FABRIC_DEVICES, add_tests, true };
