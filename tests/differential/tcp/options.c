// SPDX-License-Identifier: BSD-2-Clause
/* Socket options. */
#include "scenario.h"

#define OPTION(level, name, value)        \
	{                                 \
#name, level, name, value \
	}

static const struct {
	const char *label;
	int level;
	int name;
	int value;
} numbers[] = {
	OPTION(SOL_SOCKET, SO_REUSEADDR, 7),
	OPTION(SOL_SOCKET, SO_REUSEPORT, 1),
	OPTION(SOL_SOCKET, SO_KEEPALIVE, 1),
	OPTION(SOL_SOCKET, SO_OOBINLINE, 1),
	OPTION(SOL_SOCKET, SO_BROADCAST, 1),
	OPTION(SOL_SOCKET, SO_RCVLOWAT, 3),
	OPTION(SOL_SOCKET, SO_SNDLOWAT, 3),
	OPTION(SOL_SOCKET, SO_TYPE, 1),
	OPTION(SOL_SOCKET, SO_DOMAIN, 1),
	OPTION(SOL_SOCKET, SO_PROTOCOL, 1),
	OPTION(SOL_SOCKET, SO_ERROR, 1),
	OPTION(SOL_SOCKET, 9999, 1),
	OPTION(IPPROTO_TCP, TCP_NODELAY, 1),
	OPTION(IPPROTO_TCP, TCP_KEEPIDLE, 77),
	OPTION(IPPROTO_TCP, TCP_KEEPINTVL, 11),
	OPTION(IPPROTO_TCP, TCP_KEEPCNT, 3),
	OPTION(IPPROTO_TCP, TCP_USER_TIMEOUT, 90000),
	OPTION(IPPROTO_TCP, 9999, 1),
	OPTION(IPPROTO_IP, IP_TOS, 0x10),
	OPTION(IPPROTO_IP, IP_TTL, 33),
	OPTION(IPPROTO_IPV6, IPV6_V6ONLY, 1),
	OPTION(9999, 1, 1),
};

static void see_options(int fd)
{
	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		see_option_at(HERE, numbers[i].label, fd, numbers[i].level, numbers[i].name);
	see_option(fd, SOL_SOCKET, SO_LINGER);
	see_option(fd, SOL_SOCKET, SO_RCVTIMEO);
	see_option(fd, SOL_SOCKET, SO_SNDTIMEO);
}

static void set_options(int fd)
{
	const struct linger linger = { 1, 5 };

	for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
		see_at(HERE, numbers[i].label,
		       set_number(fd, numbers[i].level, numbers[i].name, numbers[i].value));
	see(net->setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
	set_timeout(fd, SO_RCVTIMEO, 100500);
	set_timeout(fd, SO_SNDTIMEO, 200500);
}

SCENARIO(options_read_back)
{
	const int fd = open_socket(variant & 1 ? AF_INET6 : AF_INET,
				   variant & 2 ? SOCK_DGRAM : SOCK_STREAM);

	see_options(fd);
	set_options(fd);
	see_options(fd);
}

SCENARIO(accepted_sockets_inherit_options)
{
	const int listener = open_socket(AF_INET, SOCK_STREAM);
	struct ends ends;

	set_options(listener);
	see(bind_to(listener, device_address()));
	see(net->listen(listener, 1));
	see(set_number(listener, IPPROTO_TCP, TCP_KEEPCNT, 4));
	ends = connect_through(listener);
	see_options(ends.server);
	see_option(ends.server, SOL_SOCKET, SO_ACCEPTCONN);
	deliver(ends.client, ends.server, "ab");
	see_state(ends.server);

	see_options(ends.client);
	set_options(ends.client);
	see_options(ends.client);
}

static void see_buffers(int fd)
{
	see_option(fd, SOL_SOCKET, SO_RCVBUF);
	see_option(fd, SOL_SOCKET, SO_SNDBUF);
}

SCENARIO(buffer_sizes)
{
	const struct ends ends = connect_narrow_ends();

	see_buffers(narrow_socket());
	see_buffers(ends.client);
	see_buffers(ends.server);
	see(set_number(ends.client, SOL_SOCKET, SO_RCVBUF, 50000));
	expect_difference(LATE_BUFFER_SIZE);
	see_option(ends.client, SOL_SOCKET, SO_RCVBUF);
}

SCENARIO(smallest_buffers_still_carry_data)
{
	const int listener = open_socket(AF_INET, SOCK_STREAM);
	struct ends ends;

	see(set_number(listener, SOL_SOCKET, SO_RCVBUF, 0));
	see(set_number(listener, SOL_SOCKET, SO_SNDBUF, 1));
	see(bind_to(listener, device_address()));
	see(net->listen(listener, 1));
	ends = connect_through(listener);
	for (int round = 0; round < 8; round++) {
		see(net->send(ends.client, pattern(), 999, 0));
		receive_pattern(ends.server, 999);
		see(net->send(ends.server, pattern(), 999, 0));
		receive_pattern(ends.client, 999);
	}
}

SCENARIO(sizes_of_values)
{
	static const int names[] = { SO_ERROR, SO_TYPE, SO_ACCEPTCONN, SO_DOMAIN, SO_LINGER };
	static const socklen_t sizes[] = { 0, 1, 4, 16, (socklen_t)-1 };
	const int fd = open_socket(AF_INET, SOCK_STREAM);

	for (size_t i = 0; i < ARRAY_SIZE(names) * ARRAY_SIZE(sizes); i++) {
		socklen_t size = sizes[i % ARRAY_SIZE(sizes)];
		int words[4] = { -1, -1, -1, -1 };

		see(net->getsockopt(fd, SOL_SOCKET, names[i / ARRAY_SIZE(sizes)], words, &size));
		observe(HERE, "the value", "%u: %x %x %x", size, words[0], words[1], words[2]);
	}
	see(net->setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, "", 1));
	see(net->setsockopt(fd, SOL_SOCKET, SO_RCVBUF, "", 1));
	see(net->setsockopt(fd, SOL_SOCKET, SO_RCVBUF, NULL, sizeof(int)));
	see(set_number(fd, SOL_SOCKET, SO_LINGER, 1));
	see(set_number(fd, SOL_SOCKET, SO_RCVTIMEO, 1));
	see(set_number(fd, IPPROTO_TCP, TCP_KEEPIDLE, 0));
	expect_difference(PEEK_OFFSET);
	see(set_number(open_socket(AF_INET, SOCK_DGRAM), SOL_SOCKET, SO_PEEK_OFF, 0));
}

SCENARIO(keepalive_is_invisible)
{
	const struct ends ends = connect_ends();
	struct pollfd both[] = { { ends.client, POLLIN, 0 }, { ends.server, POLLIN, 0 } };

	see(set_number(ends.client, IPPROTO_TCP, TCP_KEEPIDLE, 1));
	see(set_number(ends.client, SOL_SOCKET, SO_KEEPALIVE, 1));
	see(net->poll(both, 2, 1200));
	say(ends.client, "alive");
	see_recv(ends.server, 5, MSG_WAITALL);
}

static int tcp_state(int fd)
{
	struct tcp_info info = { 0 };
	socklen_t size = sizeof(info);

	assert_ok(net->getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size));
	return info.tcpi_state;
}

SCENARIO(tcp_info_has_the_state)
{
	const int listener = listen_on(device_address());
	const struct ends ends = connect_through(listener);

	see(tcp_state(open_socket(AF_INET, SOCK_STREAM)));
	see(tcp_state(listener));
	see(tcp_state(ends.client));
	see(net->shutdown(ends.client, SHUT_WR));
	see_recv(ends.server, 8, 0);
	see(tcp_state(ends.server));
	say(ends.server, "x");
	see_recv(ends.client, 8, 0);
	see(tcp_state(ends.client));
	drop(ends.server);
	see_recv(ends.client, 8, 0);
	see(tcp_state(ends.client));
}

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, options_read_back, 0, 4);
	tcase_add_test(tests, accepted_sockets_inherit_options);
	tcase_add_test(tests, buffer_sizes);
	tcase_add_test(tests, smallest_buffers_still_carry_data);
	tcase_add_test(tests, sizes_of_values);
	tcase_add_test(tests, keepalive_is_invisible);
	tcase_add_test(tests, tcp_info_has_the_state);
}

const struct test_suite options_suite = { .name = "options",
					  .needs = FABRIC_DEVICES,
					  .add_tests = add_tests };
