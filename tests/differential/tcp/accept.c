// SPDX-License-Identifier: BSD-2-Clause
/* Listening and accepting. */
#include "scenario.h"

SCENARIO(idle_listener)
{
	const int fd = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

	see(net->accept(fd, NULL, NULL));
	see_option(fd, SOL_SOCKET, SO_ACCEPTCONN);
	see(net->listen(fd, -1));
	see(net->listen(fd, 5));
	see_option(fd, SOL_SOCKET, SO_ACCEPTCONN);
	see_local(fd);
	see_peer(fd);
	see_state(fd);
	see(net->accept(fd, NULL, NULL));
	see_recv(fd, 8, 0);
	see(net->send(fd, "x", 1, 0));
	see(bind_to(fd, device_address()));
}

SCENARIO(backlog_is_accepted_in_order)
{
	const int listener = bound_socket(SOCK_STREAM | SOCK_NONBLOCK, device_address());

	/* Linux queues one connection more than the backlog. */
	see(net->listen(listener, 2));
	say(client_of(local_address(listener)), "1");
	await_events(listener, POLLIN);
	see_state(listener);
	say(client_of(local_address(listener)), "2");
	say(client_of(local_address(listener)), "3");
	for (int i = 0; i < 3; i++) {
		await_events(listener, POLLIN);
		see_recv(accept_from(listener), 1, 0);
	}
	see_state(listener);
	see(net->accept(listener, NULL, NULL));
}

SCENARIO(blocked_accept_wakes)
{
	int listener = listen_on(device_address());
	struct background job;

	start_blocked(&job, call_accept, &listener);
	see_recv(client_of(local_address(listener)), 8, 0);
	see(background_finish(&job));
}

SCENARIO(accept_cuts_the_address_to_fit)
{
	static const socklen_t sizes[] = { sizeof(union address), 4, 0 };
	const int listener = listen_on(device_address());

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		const union address client = local_address(client_of(local_address(listener)));
		union address address = { .storage = { 0 } };
		socklen_t size = sizes[i];

		keep(net->accept(listener, &address.sa, &size));
		see_address(&address, size);
		see(address.sin.sin_port == client.sin.sin_port);
	}
}

SCENARIO(client_that_closed_is_still_accepted)
{
	const int listener = listen_on(device_address());
	const int client = client_of(local_address(listener));
	int fd;

	say(client, "gone");
	drop(client);
	fd = accept_from(listener);
	await_events(fd, POLLRDHUP);
	see_state(fd);
	see_peer(fd);
	see_recv(fd, 8, 0);
	see_recv(fd, 8, 0);
}

SCENARIO(client_that_aborted_is_still_accepted)
{
	const int listener = listen_on(device_address());
	const int client = client_of(local_address(listener));
	int fd;

	await_events(listener, POLLIN);
	abort_connection(client);
	fd = accept_from(listener);
	see_recv(fd, 8, 0);
	see_state(fd);
}

SCENARIO(closing_a_listener_resets_only_its_backlog)
{
	const int listener = listen_on(device_address());
	const union address address = local_address(listener);
	const struct ends accepted = connect_through(listener);
	const int waiting = client_of(address);

	await_events(listener, POLLIN);
	drop(listener);
	see_recv(waiting, 8, 0);
	see(connect_to(open_socket(AF_INET, SOCK_STREAM), address));
	say(accepted.client, "alive");
	see_recv(accepted.server, 5, MSG_WAITALL);
}

SCENARIO(shutdown_stops_a_listener)
{
	const int listener = listen_on(device_address());
	const union address address = local_address(listener);
	const int waiting = client_of(address);

	await_events(listener, POLLIN);
	see(net->shutdown(listener, SHUT_WR));
	see_state(listener);
	see(net->shutdown(listener, SHUT_RD));
	see_state(listener);
	see_option(listener, SOL_SOCKET, SO_ACCEPTCONN);
	see(net->accept(listener, NULL, NULL));
	see(net->shutdown(listener, SHUT_RD));
	see_recv(waiting, 8, 0);
	see(connect_to(open_socket(AF_INET, SOCK_STREAM), address));
	see(net->listen(listener, 1));
	see_peer(connect_through(listener).server);
}

static void see_descriptor_flags(int fd)
{
	see(net->fcntl(fd, F_GETFL));
	see(net->fcntl(fd, F_GETFD));
}

SCENARIO(descriptor_flags)
{
	static const int flags[] = { 0, SOCK_NONBLOCK, SOCK_CLOEXEC, SOCK_NONBLOCK | SOCK_CLOEXEC };
	int fd = -1;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		see_descriptor_flags(open_socket(AF_INET, SOCK_DGRAM | flags[i]));
		fd = open_socket(AF_INET, SOCK_STREAM | flags[i]);
		see_descriptor_flags(fd);
	}
	see(bind_to(fd, device_address()));
	see(net->listen(fd, 1));
	client_of(local_address(fd));
	await_events(fd, POLLIN);
	fd = accept_from(fd);
	see_descriptor_flags(fd);

	see(net->fcntl(fd, F_SETFD, FD_CLOEXEC));
	see(net->fcntl(fd, F_SETFL, O_NONBLOCK | O_APPEND | O_WRONLY));
	see_descriptor_flags(fd);
	see_recv(fd, 8, 0);
	see(net->fcntl(fd, F_SETFD, 0));
	see(net->fcntl(fd, F_SETFL, 0));
	see_descriptor_flags(fd);

	expect_difference(SURVIVES_EXEC);
	see(fcntl(fd, F_GETFD));
	expect_difference(OTHER_FCNTL);
	see(net->fcntl(fd, F_GETOWN));
	see(net->fcntl(fd, F_SETFL, O_ASYNC));
	expect_difference(ASYNC_FLAG);
	see(!!(net->fcntl(fd, F_GETFL) & O_ASYNC));
}

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, idle_listener);
	tcase_add_test(tests, backlog_is_accepted_in_order);
	tcase_add_test(tests, blocked_accept_wakes);
	tcase_add_test(tests, accept_cuts_the_address_to_fit);
	tcase_add_test(tests, client_that_closed_is_still_accepted);
	tcase_add_test(tests, client_that_aborted_is_still_accepted);
	tcase_add_test(tests, closing_a_listener_resets_only_its_backlog);
	tcase_add_test(tests, shutdown_stops_a_listener);
	tcase_add_test(tests, descriptor_flags);
}

const struct test_suite accept_suite = { .name = "accept",
					 .needs = FABRIC_DEVICES,
					 .add_tests = add_tests };
