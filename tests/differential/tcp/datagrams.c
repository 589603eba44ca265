// SPDX-License-Identifier: BSD-2-Clause
/* Datagrams, both while they travel by UDP and after they have moved to a UD QP. */
#include <stdlib.h>

#include "scenario.h"

enum {
	OVER_IPV6 = 1 << 0,
	BY_QP = 1 << 1,
};

/* iWARP has no UD QPs. */
#define VARIANTS (fabric_has(FABRIC_IB_CM) ? 4 : 2)

static ssize_t send_text(int from, int to, const char *text)
{
	const union address address = local_address(to);

	return net->sendto(from, text, strlen(text), 0, &address.sa, address_size(&address.sa));
}

/* Reads the kernel's counts of sent UDP datagrams, for IPv4 and IPv6. */
static long count_udp_sends(void)
{
	static char text[8192];
	char *rest;
	long count = 0;

	require(read_text_file("/proc/net/snmp", text, sizeof(text)), "no statistics");
	rest = strstr(strstr(text, "\nUdp: ") + 1, "\nUdp: ") + strlen("\nUdp: ");
	for (int i = 0; i < 4; i++)
		count = strtol(rest, &rest, 10);
	require(read_text_file("/proc/net/snmp6", text, sizeof(text)), "no statistics");
	return count +
	       strtol(strstr(text, "Udp6OutDatagrams") + strlen("Udp6OutDatagrams"), NULL, 10);
}

static void pass_byte(int from, int to)
{
	require(send_text(from, to, "x") == 1 && call_recv(&to) == 1, "a datagram is lost");
}

/* Exchanges datagrams until a round trip needs no UDP. */
static void move_to_qp(int first, int second)
{
	const int64_t deadline = now_us() + WAIT_LIMIT_MS * 1000L;
	long before;

	if (!(variant & BY_QP) || !net->rdma)
		return;
	do {
		require(now_us() < deadline, "the datagrams stay on UDP");
		before = count_udp_sends();
		pass_byte(first, second);
		pass_byte(second, first);
	} while (count_udp_sends() != before);
}

static int open_datagrams(void)
{
	return bound_socket(SOCK_DGRAM,
			    fabric_address(FIRST_DEVICE, variant & OVER_IPV6 ? AF_INET6 : AF_INET));
}

static struct ends open_ends(void)
{
	struct ends ends;

	ends.client = open_datagrams();
	ends.server = open_datagrams();
	move_to_qp(ends.client, ends.server);
	return ends;
}

/* Receives one datagram, and returns its sender. */
static union address see_datagram(int fd, size_t room, int flags)
{
	union address from = { .storage = { 0 } };
	char text[32] = "................";
	struct iovec pieces[] = { { text, room / 2 }, { NULL, 0 }, { text + 8, room - room / 2 } };
	struct msghdr message = { .msg_name = &from,
				  .msg_namelen = sizeof(from),
				  .msg_iov = pieces,
				  .msg_iovlen = ARRAY_SIZE(pieces) };

	see(net->recvmsg(fd, &message, flags));
	observe(HERE, "the datagram", "%s, flags %#x", text, message.msg_flags);
	see_address(&from, message.msg_namelen);
	return from;
}

SCENARIO(boundaries_and_senders)
{
	const struct ends ends = open_ends();

	see_state(ends.server);
	see_recv(ends.server, 8, MSG_DONTWAIT);
	see(send_text(ends.client, ends.server, "first"));
	see(send_text(ends.client, ends.server, ""));
	see(send_text(ends.client, ends.server, "third one"));
	await_events(ends.server, POLLIN);
	see_state(ends.server);
	see_true(see_datagram(ends.server, 16, MSG_WAITALL).sin.sin_port ==
		 local_address(ends.client).sin.sin_port);
	await_events(ends.server, POLLIN);
	see_datagram(ends.server, 16, 0);
	see_datagram(ends.server, 16, 0);
	see_state(ends.server);
}

SCENARIO(truncation_and_peeking)
{
	const struct ends ends = open_ends();

	for (int i = 0; i < 3; i++)
		see(send_text(ends.client, ends.server, "0123456789"));
	see_datagram(ends.server, 4, MSG_PEEK);
	see_datagram(ends.server, 0, MSG_PEEK | MSG_TRUNC);
	see_datagram(ends.server, 10, MSG_PEEK);
	see(net->read(ends.server, NULL, 0));
	see_datagram(ends.server, 4, 0);
	see_datagram(ends.server, 4, MSG_TRUNC);
	see_datagram(ends.server, 0, 0);
	see_recv(ends.server, 8, MSG_DONTWAIT);
}

SCENARIO(connected_datagrams)
{
	const struct sockaddr nothing = { .sa_family = AF_UNSPEC };
	const struct ends ends = open_ends();
	const int stranger = open_datagrams();
	char text[] = "abcdef";
	const struct iovec pieces[] = { { text + 3, 3 }, { NULL, 0 }, { text, 3 } };

	move_to_qp(stranger, ends.client);
	see(net->send(ends.client, "x", 1, 0));
	see_peer(ends.client);
	see(connect_to(ends.client, local_address(ends.server)));
	see_peer(ends.client);
	see(net->writev(ends.client, pieces, 0));
	see(net->writev(ends.client, pieces, ARRAY_SIZE(pieces)));
	see_recv(ends.server, 8, 0);
	see(net->write(ends.client, "", 0));
	see_recv(ends.server, 8, 0);

	see(send_text(stranger, ends.client, "stranger"));
	see(send_text(ends.server, ends.client, "peer"));
	see_recv(ends.client, 8, 0);
	see_recv(ends.client, 8, MSG_DONTWAIT);
	see(send_text(ends.client, stranger, "aside"));
	see_recv(stranger, 8, 0);

	see(net->connect(ends.client, &nothing, sizeof(nothing)));
	see_peer(ends.client);
	see_local(ends.client);
	see(net->send(ends.client, "x", 1, 0));
}

SCENARIO(connected_datagrams_change_their_peer)
{
	const struct ends ends = open_ends();
	const int other = open_datagrams();

	move_to_qp(ends.client, other);
	see(connect_to(ends.client, local_address(ends.server)));
	see(send_text(ends.server, ends.client, "queued"));
	await_events(ends.client, POLLIN);
	see(connect_to(ends.client, local_address(other)));
	see_recv(ends.client, 8, 0);
	say(ends.client, "new");
	see_recv(other, 8, 0);
	see_recv(ends.server, 8, MSG_DONTWAIT);
}

SCENARIO(sizes)
{
	static uint8_t bytes[4096];
	const struct ends ends = open_ends();
	const size_t longest = variant & OVER_IPV6 ? 2024 : 2040;
	const size_t sizes[] = { 1, 1000, 1016, 1017, longest };

	see(connect_to(ends.client, local_address(ends.server)));
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		see(net->send(ends.client, pattern() + i, sizes[i], 0));
		see(net->recv(ends.server, bytes, sizeof(bytes), 0));
		see_true(!memcmp(bytes, pattern() + i, sizes[i]));
	}
	see(net->send(ends.client, pattern(), 65536, 0));
	expect_difference(LONG_DATAGRAM);
	see(net->send(ends.client, pattern(), longest + 1, 0) < 0 ? -1 : 0);
}

SCENARIO(burst_keeps_its_order)
{
	const struct ends ends = open_ends();
	char text[2] = "";

	for (text[0] = 'a'; text[0] <= 'z'; text[0]++)
		see(send_text(ends.client, ends.server, text));
	for (text[0] = 'a'; text[0] <= 'z'; text[0]++)
		see_recv(ends.server, 8, 0);
}

SCENARIO(datagrams_outlive_their_sender)
{
	const struct ends ends = open_ends();

	for (int i = 0; i < 20; i++)
		see(send_text(ends.client, ends.server, "last"));
	drop(ends.client);
	for (int i = 0; i < 20; i++) {
		await_events(ends.server, POLLIN);
		see_recv(ends.server, 8, 0);
	}
}

SCENARIO(datagram_wakes_each_kind_of_wait)
{
	static int (*const calls[])(void *fd) = { call_recv, call_poll, call_select, call_epoll };
	struct ends ends = open_ends();
	int set = set_with(ends.server, EPOLLIN | EPOLLET);
	struct background job;

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		start_blocked(&job, calls[i], calls[i] == call_epoll ? &set : &ends.server);
		see(send_text(ends.client, ends.server, "x"));
		see(background_finish(&job));
		see_recv(ends.server, 8, MSG_DONTWAIT);
	}
}

/* A QP that is gone does not answer, so rsockets find out only when they next try UDP. */
static void provoke_refusal(int fd)
{
	struct pollfd request = { fd, 0, 0 };

	for (int waited_ms = 0; !request.revents; waited_ms += 500) {
		require(waited_ms < WAIT_LIMIT_MS, "nothing is refused");
		say(fd, "x");
		net->poll(&request, 1, 500);
	}
}

SCENARIO(refused_datagrams)
{
	const struct ends ends = open_ends();

	see(connect_to(ends.client, local_address(ends.server)));
	drop(ends.server);
	provoke_refusal(ends.client);
	see_state(ends.client);
	see_recv(ends.client, 8, 0);
	see_state(ends.client);
	provoke_refusal(ends.client);
	see(net->send(ends.client, "x", 1, 0));
	provoke_refusal(ends.client);
	see_error(ends.client);
	see_error(ends.client);
}

SCENARIO(shutdown_of_datagrams)
{
	const struct ends ends = open_ends();

	see(net->listen(ends.client, 1));
	see(net->accept(ends.client, NULL, NULL));
	see(connect_to(ends.client, local_address(ends.server)));
	see(net->send(ends.client, "x", 1, MSG_OOB));
	see(net->shutdown(ends.client, SHUT_WR));
	see(net->send(ends.client, "x", 1, 0));
	see_state(ends.client);
	see(send_text(ends.server, ends.client, "late"));
	await_events(ends.client, POLLIN);
	see(net->shutdown(ends.client, SHUT_RD));
	see_state(ends.client);
	see_recv(ends.client, 8, 0);
	see_recv(ends.client, 8, 0);
	see_recv(ends.client, 8, MSG_DONTWAIT);
}

SCENARIO(unbound_senders_and_a_dual_stack_receiver)
{
	const int server = bound_socket(SOCK_DGRAM, wildcard_address(AF_INET6));
	const union address hosts[] = { device_address(),
					mapped(device_address()),
					fabric_address(FIRST_DEVICE, AF_INET6),
					parse_address("127.0.0.1", 0),
					parse_address("::1", 0),
					wildcard_address(AF_INET) };

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		const union address to = at_port_of(hosts[i], server);
		const int client = open_socket(to.sa.sa_family, SOCK_DGRAM);

		/* The later rounds may go by a QP. */
		for (int round = 0; round < 4; round++) {
			union address from;

			see(net->sendto(client, "ping", 4, 0, &to.sa, address_size(&to.sa)));
			from = see_datagram(server, 16, 0);
			see(net->sendto(server, "pong", 4, 0, &from.sa, sizeof(from.sin6)));
			see_datagram(client, 16, 0);
		}
		see_local(client);
	}
}

SCENARIO(bad_destinations)
{
	const struct ends ends = open_ends();
	union address to = local_address(ends.server);
	const socklen_t size = address_size(&to.sa);
	const union address no_port = with_port(&to.sa, 0);
	const union address other =
		at_port_of(fabric_address(FIRST_DEVICE, variant & OVER_IPV6 ? AF_INET : AF_INET6),
			   ends.server);

	see(net->sendto(ends.client, "x", 1, 0, &to.sa, 8));
	see(net->sendto(ends.client, "x", 1, 0, &no_port.sa, size));
	see(net->sendto(ends.client, "x", 1, 0, &other.sa, address_size(&other.sa)));
	see(net->sendto(ends.client, NULL, 1, 0, &to.sa, size));
	to.sa.sa_family = AF_APPLETALK;
	see(net->sendto(ends.client, "x", 1, 0, &to.sa, size));
	see_recv(ends.server, 8, MSG_DONTWAIT);
}

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, boundaries_and_senders, 0, VARIANTS);
	tcase_add_loop_test(tests, truncation_and_peeking, 0, VARIANTS);
	tcase_add_loop_test(tests, connected_datagrams, 0, VARIANTS);
	tcase_add_loop_test(tests, connected_datagrams_change_their_peer, 0, VARIANTS);
	tcase_add_loop_test(tests, sizes, 0, VARIANTS);
	tcase_add_loop_test(tests, burst_keeps_its_order, 0, VARIANTS);
	tcase_add_loop_test(tests, datagrams_outlive_their_sender, 0, VARIANTS);
	tcase_add_loop_test(tests, datagram_wakes_each_kind_of_wait, 0, VARIANTS);
	tcase_add_loop_test(tests, refused_datagrams, 0, VARIANTS);
	tcase_add_loop_test(tests, shutdown_of_datagrams, 0, VARIANTS);
	tcase_add_test(tests, unbound_senders_and_a_dual_stack_receiver);
	tcase_add_loop_test(tests, bad_destinations, 0, VARIANTS);
}

const struct test_suite datagrams_suite = { .name = "datagrams",
					    .needs = FABRIC_DEVICES,
					    .add_tests = add_tests };
