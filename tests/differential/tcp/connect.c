// SPDX-License-Identifier: BSD-2-Clause
/* Connecting. */
#include "scenario.h"

static union address deaf_address(void)
{
	return local_address(bound_socket(SOCK_STREAM, device_address()));
}

static void see_unconnected(int fd)
{
	see_state(fd);
	see_peer(fd);
	see_error(fd);
	see_recv(fd, 8, 0);
	see(net->send(fd, "x", 1, 0));
}

SCENARIO(unconnected_socket)
{
	const int fd = open_socket(AF_INET, SOCK_STREAM);

	see_local(fd);
	see_unconnected(fd);
	see(bind_to(fd, device_address()));
	see_unconnected(fd);
	see(net->shutdown(fd, SHUT_WR));
}

SCENARIO(blocking_connect)
{
	const int listener = listen_on(device_address());
	const int fd = open_socket(AF_INET, SOCK_STREAM);

	see(connect_to(fd, local_address(listener)));
	see_state(fd);
	see_error(fd);
	see_local(fd);
	see_peer(fd);
	see(connect_to(fd, local_address(listener)));
	see(bind_to(fd, device_address()));
	see(net->listen(fd, 1));
	see(net->accept(fd, NULL, NULL));
	see(connect_to(listener, local_address(listener)));

	say(fd, "early");
	see_recv(accept_from(listener), 5, MSG_WAITALL);
}

SCENARIO(nonblocking_connect)
{
	const int listener = listen_on(device_address());
	const int fd = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

	see(connect_to(fd, local_address(listener)));
	see_local(fd);
	await_events(fd, POLLOUT);
	see_state(fd);
	see_error(fd);
	see_peer(fd);
	see(connect_to(fd, local_address(listener)));
	see(connect_to(fd, local_address(listener)));
	see_recv(fd, 8, 0);
}

SCENARIO(connect_goes_on_while_the_caller_is_elsewhere)
{
	const int listener = listen_on(device_address());
	const int fd = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

	see(connect_to(fd, local_address(listener)));
	say(accept_from(listener), "welcome");
	set_nonblocking(fd, false);
	see_recv(fd, 7, MSG_WAITALL);
}

SCENARIO(refused_connect_can_be_retried)
{
	const int listener = bound_socket(SOCK_STREAM, device_address());
	const int fd = open_socket(AF_INET, SOCK_STREAM);

	if (variant)
		see(bind_to(fd, device_address()));
	see(connect_to(fd, local_address(listener)));
	see_unconnected(fd);
	see(connect_to(fd, local_address(listener)));
	see(net->listen(listener, 1));
	see(connect_to(fd, local_address(listener)));
	say(fd, "at last");
	see_recv(accept_from(listener), 7, MSG_WAITALL);
}

static int refused_socket(union address address)
{
	const int fd = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

	see(connect_to(fd, address));
	await_events(fd, POLLOUT);
	see_state(fd);
	return fd;
}

SCENARIO(each_call_reports_a_refusal_once)
{
	const union address address = deaf_address();
	int fd = refused_socket(address);

	see_error(fd);
	see_unconnected(fd);
	see(connect_to(fd, address));
	see(connect_to(fd, address));

	fd = refused_socket(address);
	see(connect_to(fd, address));
	see_unconnected(fd);

	fd = refused_socket(address);
	see_recv(fd, 8, 0);
	see_unconnected(fd);

	fd = refused_socket(address);
	see(net->send(fd, "x", 1, 0));
	see_unconnected(fd);
	see(net->shutdown(fd, SHUT_RDWR));
	see(net->listen(fd, 1));
}

SCENARIO(refused_socket_can_bind)
{
	const int fd = open_socket(AF_INET, SOCK_STREAM);

	see(connect_to(fd, deaf_address()));
	see(bind_to(fd, device_address()));
	see_local(fd);
}

SCENARIO(connect_without_a_route)
{
	const int fd = open_socket(AF_INET, SOCK_STREAM);

	/* The guest has no default route, so nothing is sent. */
	see(connect_to(fd, parse_address("203.0.113.1", 9)));
	see_unconnected(fd);
	see(connect_to(fd, local_address(listen_on(device_address()))));
}

/* A listener whose backlog has no room. */
static int full_listener(void)
{
	const int listener = bound_socket(SOCK_STREAM, device_address());

	assert_ok(net->listen(listener, 0));
	client_of(local_address(listener));
	await_events(listener, POLLIN);
	return listener;
}

SCENARIO(connect_waits_for_room_in_the_backlog)
{
	const int listener = full_listener();
	const int fd = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
	struct pollfd request = { fd, POLLIN | POLLOUT, 0 };

	see(connect_to(fd, local_address(listener)));
	see(net->poll(&request, 1, SHORT_MS));
	see(connect_to(fd, local_address(listener)));
	see_unconnected(fd);
	see(net->listen(fd, 1));

	accept_from(listener);
	set_nonblocking(fd, false);
	see(net->send(fd, "late", 4, 0));
	see_recv(accept_from(listener), 4, MSG_WAITALL);
}

SCENARIO(connect_heeds_the_send_timeout)
{
	const union address address = local_address(full_listener());
	const int fd = open_socket(AF_INET, SOCK_STREAM);
	const int64_t start = now_us();

	set_timeout(fd, SO_SNDTIMEO, SHORT_MS);
	see(connect_to(fd, address));
	see(connect_to(fd, address));
	see_true(has_waited_since(start));
}

SCENARIO(shutdown_ends_an_attempt)
{
	const union address address = local_address(full_listener());
	const int fd = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

	see(connect_to(fd, address));
	see(net->shutdown(fd, SHUT_RDWR));
	see_unconnected(fd);
	set_nonblocking(fd, false);
	see(connect_to(fd, local_address(listen_on(device_address()))));
}

SCENARIO(connect_to_no_family_dissolves)
{
	const struct sockaddr nothing = { .sa_family = AF_UNSPEC };
	const int fd = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

	see(net->connect(fd, &nothing, sizeof(nothing)));
	see(connect_to(fd, local_address(full_listener())));
	see(net->connect(fd, &nothing, sizeof(nothing)));
	see_unconnected(fd);
	see(connect_to(fd, deaf_address()));
	await_events(fd, POLLERR);
	see(net->connect(fd, &nothing, sizeof(nothing)));
	see_unconnected(fd);
}

SCENARIO(connect_to_no_family_resets_a_connection)
{
	const struct sockaddr nothing = { .sa_family = AF_UNSPEC };
	const int listener = listen_on(device_address());
	const struct ends ends = connect_through(listener);
	const int fd = variant ? ends.server : ends.client;
	const int peer = variant ? ends.client : ends.server;
	const int other = listen_on(device_address());
	int server;

	deliver(peer, fd, "old");
	see(net->connect(fd, &nothing, sizeof(nothing)));
	see_recv(peer, 10, 0);
	see_state(fd);
	see_error(fd);
	see_peer(fd);
	see_recv(fd, 10, 0);
	see(connect_to(fd, local_address(other)));
	server = accept_from(other);
	deliver(server, fd, "new");
	see_recv(fd, 10, 0);
	deliver(fd, server, "back");
	see_recv(server, 10, 0);
}

SCENARIO(connect_to_no_family_stops_a_listener)
{
	const struct sockaddr nothing = { .sa_family = AF_UNSPEC };
	const union address host = device_address();
	const int listener = open_socket(AF_INET, SOCK_STREAM);
	int queued;

	/* Linux keeps only a port that the program has chosen. */
	see(set_number(listener, SOL_SOCKET, SO_REUSEADDR, 1));
	see(bind_to(listener, with_port(&host.sa, net->rdma ? 9001 : 9002)));
	see(net->listen(listener, 1));
	queued = client_of(local_address(listener));
	await_events(listener, POLLIN);
	see(net->connect(listener, &nothing, sizeof(nothing)));
	see_option(listener, SOL_SOCKET, SO_ACCEPTCONN);
	see_recv(queued, 1, 0);
	see(connect_to(open_socket(AF_INET, SOCK_STREAM), local_address(listener)));
	see(net->listen(listener, 1));
	connect_through(listener);
}

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, unconnected_socket);
	tcase_add_test(tests, blocking_connect);
	tcase_add_test(tests, nonblocking_connect);
	tcase_add_test(tests, connect_goes_on_while_the_caller_is_elsewhere);
	tcase_add_loop_test(tests, refused_connect_can_be_retried, 0, 2);
	tcase_add_test(tests, each_call_reports_a_refusal_once);
	tcase_add_test(tests, refused_socket_can_bind);
	tcase_add_test(tests, connect_without_a_route);
	tcase_add_test(tests, connect_waits_for_room_in_the_backlog);
	tcase_add_test(tests, connect_heeds_the_send_timeout);
	tcase_add_test(tests, shutdown_ends_an_attempt);
	tcase_add_test(tests, connect_to_no_family_dissolves);
	tcase_add_loop_test(tests, connect_to_no_family_resets_a_connection, 0, 2);
	tcase_add_test(tests, connect_to_no_family_stops_a_listener);
}

const struct test_suite connect_suite = { .name = "connect",
					  .needs = FABRIC_DEVICES,
					  .add_tests = add_tests };
