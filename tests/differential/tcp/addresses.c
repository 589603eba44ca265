// SPDX-License-Identifier: BSD-2-Clause
/* Families, loopback, wildcards and ports. */
#include <stdio.h>

#include "scenario.h"

#define PORT_RANGE "/proc/sys/net/ipv4/ip_local_port_range"

/* Picks a port that no earlier connection has left in TIME_WAIT at another address. */
static union address at_unused_port(union address host)
{
	static uint16_t port = 10000;

	return with_port(&host.sa, port++);
}

static union address named(const char *name)
{
	if (!strcmp(name, "v4"))
		return device_address();
	if (!strcmp(name, "v6"))
		return fabric_address(FIRST_DEVICE, AF_INET6);
	return strcmp(name, "mapped") ? parse_address(name, 0) : mapped(device_address());
}

static void see_connection(int listener, int client, const char *destination)
{
	union address ends[2];
	int server;

	if (see_at(HERE, destination, connect_to(client, at_port_of(named(destination), listener))))
		return;
	server = accept_from(listener);
	see_name_at(HERE, destination, client, false);
	see_name_at(HERE, destination, client, true);
	see_name_at(HERE, destination, server, false);
	see_name_at(HERE, destination, server, true);
	ends[0] = local_address(client);
	ends[1] = peer_address(server);
	see_true(address_port(&ends[0].sa) == address_port(&ends[1].sa));
	say(client, "x");
	see_recv(server, 1, 0);
	drop(server);
}

static const struct {
	const char *listener;
	int v6_only;
	const char *destinations[5];
} routes[] = {
	{ "v4", 0, { "v4", "mapped", "v6" } },
	{ "v6", 0, { "v6", "v4" } },
	{ "mapped", 0, { "v4", "mapped", "v6" } },
	{ "0.0.0.0", 0, { "v4", "v6" } },
	{ "::", 0, { "v4", "mapped", "v6" } },
	{ "::", 1, { "v4", "mapped", "v6" } },
	{ "127.0.0.1", 0, { "127.0.0.1", "0.0.0.0", "::ffff:127.0.0.1", "::1" } },
	{ "::1", 0, { "::1", "::", "127.0.0.1" } },
};

SCENARIO(who_reaches_a_listener)
{
	const union address address = named(routes[variant].listener);
	const int listener = open_socket(address.sa.sa_family, SOCK_STREAM);

	if (routes[variant].v6_only)
		see(set_number(listener, IPPROTO_IPV6, IPV6_V6ONLY, 1));
	see(bind_to(listener, address));
	see(net->listen(listener, 8));
	see_local(listener);
	for (const char *const *to = routes[variant].destinations; *to; to++)
		see_connection(listener, open_socket(named(*to).sa.sa_family, SOCK_STREAM), *to);
	see_local(listener);
}

SCENARIO(loopback_is_the_ports_own_address)
{
	const int everywhere = listen_on(named("0.0.0.0"));
	const int client = client_of(at_port_of(named("127.0.0.1"), everywhere));

	see_local(client);
	see_peer(client);
	expect_difference(LOOPBACK_PEER);
	see(peer_address(accept_from(everywhere)).sin.sin_addr.s_addr == htonl(INADDR_LOOPBACK));
	expect_difference(LOOPBACK_REACH);
	see(connect_to(open_socket(AF_INET, SOCK_STREAM),
		       at_port_of(named("127.0.0.1"), listen_on(named("v4")))));
	expect_difference(LOOPBACK_REACH);
	see(connect_to(open_socket(AF_INET, SOCK_STREAM),
		       at_port_of(named("v4"), listen_on(named("127.0.0.1")))));
}

SCENARIO(bound_clients)
{
	static const char *const pairs[][2] = {
		{ "v4", "v4" },	    { "0.0.0.0", "v4" },    { "v6", "v6" },	{ "::", "v6" },
		{ "::", "mapped" }, { "mapped", "mapped" }, { "v6", "mapped" }, { "mapped", "v6" },
	};
	const int listener = listen_on(named("::"));

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		const int fd = bound_socket(SOCK_STREAM, named(pairs[i][0]));
		const union address before = local_address(fd);

		see_connection(listener, fd, pairs[i][1]);
		see(local_address(fd).sin.sin_port == before.sin.sin_port);
	}
}

SCENARIO(dual_stack_listener_gives_up_both_families)
{
	const int listener = open_socket(AF_INET6, SOCK_STREAM);
	const union address host = named("v4");
	union address address;

	see(net->listen(listener, 1));
	address = at_port_of(named("0.0.0.0"), listener);
	see(bind_to(open_socket(AF_INET, SOCK_STREAM), address));
	see_connection(listener, open_socket(AF_INET, SOCK_STREAM), "v4");
	drop(listener);
	see(connect_to(open_socket(AF_INET, SOCK_STREAM),
		       with_port(&host.sa, address_port(&address.sa))));
}

SCENARIO(v6_only)
{
	const int type = variant ? SOCK_DGRAM : SOCK_STREAM;
	const int fd = open_socket(AF_INET6, type);
	const union address target = mapped(local_address(listen_on(device_address())));

	see(set_number(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1));
	see(bind_to(fd, named("mapped")));
	see(connect_to(fd, target));
	see(bind_to(fd, at_unused_port(named("::"))));
	see(set_number(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0));
	see(bind_to(open_socket(AF_INET, type), at_port_of(named("0.0.0.0"), fd)));
}

SCENARIO(ports_in_use)
{
	static const char *const hosts[] = { "v4", "0.0.0.0", "::", "v6", "mapped" };
	const int type = variant ? SOCK_DGRAM : SOCK_STREAM;

	for (size_t i = 0; i < ARRAY_SIZE(hosts); i++) {
		const int first = bound_socket(type, at_unused_port(named(hosts[i])));

		see(bind_to(first, named(hosts[i])));
		for (size_t n = 0; n < ARRAY_SIZE(hosts); n++) {
			const union address address = at_port_of(named(hosts[n]), first);
			const int second = open_socket(address.sa.sa_family, type);
			const int error = bind_to(second, address) ? errno : 0;

			observe(HERE, "bind", "%s after %s: %d", hosts[n], hosts[i], error);
			drop(second);
		}
	}
}

static int reusing_socket(void)
{
	const int fd = open_socket(AF_INET, SOCK_STREAM);

	see(set_number(fd, SOL_SOCKET, SO_REUSEADDR, 1));
	return fd;
}

SCENARIO(reused_address)
{
	const int first = reusing_socket();
	const int second = reusing_socket();

	see(bind_to(first, named(variant ? "0.0.0.0" : "v4")));
	see(bind_to(second, local_address(first)));
	expect_difference(LISTENER_ON_A_REUSED_PORT);
	see(net->listen(first, 1));
	drop(second);
	see(net->listen(first, 1));
	see(bind_to(reusing_socket(), local_address(first)));
}

SCENARIO(server_restarts_beside_its_old_connection)
{
	int listener = reusing_socket();
	union address address;
	struct ends old;

	see(bind_to(listener, device_address()));
	see(net->listen(listener, 1));
	address = local_address(listener);
	old = connect_through(listener);
	drop(listener);

	listener = reusing_socket();
	see(bind_to(listener, address));
	see(net->listen(listener, 1));
	see_state(connect_through(listener).server);
	see_state(old.server);
}

static void set_port_range(const char *range)
{
	const int fd = open(PORT_RANGE, O_WRONLY | O_CLOEXEC);

	require(fd >= 0 && write(fd, range, strlen(range)) > 0, "cannot set the range of ports");
	close(fd);
}

/* Soft-iWARP runs on TCP. Here TCP sockets hold every fourth port of the ephemeral range. */
SCENARIO(chosen_ports_avoid_tcp)
{
	const int first = net->rdma ? 20000 : 21000;
	int taken[16];
	char usual[32];
	char range[32];
	int failures = 0;

	for (int i = 0; i < (int)ARRAY_SIZE(taken); i++) {
		const union address address = parse_address("0.0.0.0", (uint16_t)(first + 4 * i));

		taken[i] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
		assert_ok(bind(taken[i], &address.sa, sizeof(address.sin)));
	}
	require(read_text_file(PORT_RANGE, usual, sizeof(usual)), "cannot read the range of ports");
	snprintf(range, sizeof(range), "%d %zu", first, first + 4 * ARRAY_SIZE(taken) - 1);
	set_port_range(range);
	for (int i = 0; i < 6; i++) {
		const int listener = open_socket(AF_INET, SOCK_STREAM);

		failures += bind_to(listener, device_address()) || net->listen(listener, 1) ||
			    connect_to(open_socket(AF_INET, SOCK_STREAM), local_address(listener));
	}
	set_port_range(usual);
	see_true(failures == 0);
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		close(taken[i]);
}

static int sharing_socket(void)
{
	const int fd = open_socket(AF_INET, SOCK_STREAM);

	assert_ok(set_number(fd, SOL_SOCKET, SO_REUSEPORT, 1));
	return fd;
}

SCENARIO(shared_port)
{
	const int first = sharing_socket();
	const int second = sharing_socket();
	const int plain = listen_on(device_address());

	see(bind_to(first, device_address()));
	see(bind_to(second, local_address(first)));
	see(bind_to(second, local_address(first)));
	see(net->listen(first, 1));
	see(net->listen(second, 1));
	see(bind_to(open_socket(AF_INET, SOCK_STREAM), local_address(first)));
	see(bind_to(sharing_socket(), local_address(plain)));
	expect_difference(SHARED_WILDCARD);
	see(bind_to(sharing_socket(), at_port_of(named("0.0.0.0"), first)));
	drop(first);
	connect_through(second);
}

SCENARIO(clients_share_a_port)
{
	const int clients[] = { sharing_socket(), sharing_socket(), sharing_socket() };

	see(bind_to(clients[0], device_address()));
	see(bind_to(clients[1], local_address(clients[0])));
	see(connect_to(clients[0], local_address(listen_on(device_address()))));
	see(connect_to(clients[1], local_address(listen_on(device_address()))));
	see(bind_to(clients[2], local_address(clients[0])));
	see(connect_to(clients[2], local_address(listen_on(device_address()))));
}

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, who_reaches_a_listener, 0, ARRAY_SIZE(routes));
	tcase_add_test(tests, loopback_is_the_ports_own_address);
	tcase_add_test(tests, bound_clients);
	tcase_add_test(tests, dual_stack_listener_gives_up_both_families);
	tcase_add_loop_test(tests, v6_only, 0, 2);
	tcase_add_loop_test(tests, ports_in_use, 0, 2);
	tcase_add_loop_test(tests, reused_address, 0, 2);
	tcase_add_test(tests, server_restarts_beside_its_old_connection);
	tcase_add_test(tests, chosen_ports_avoid_tcp);
	tcase_add_test(tests, shared_port);
	tcase_add_test(tests, clients_share_a_port);
}

const struct test_suite addresses_suite = { .name = "addresses",
					    .needs = FABRIC_DEVICES,
					    .add_tests = add_tests };
