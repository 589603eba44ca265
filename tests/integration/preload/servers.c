// SPDX-License-Identifier: BSD-2-Clause
/* Listeners are the kernel's: they serve anyone, in any process, under any user. */
#include <grp.h>

#include "sockets.h"
#include "suites.h"

enum {
	NOBODY = 65534
};

/* Sites export this variable of libibverbs for every program. */
START_TEST(a_plain_client_gets_only_the_servers_bytes)
{
	int listener;
	int client;
	int server;

	setenv("RDMAV_FORK_SAFE", _i ? "1" : "0", 1);
	listener = new_listener(first_address());
	client = plain_client(name_of(listener));
	server = accept_next(listener);
	put_text(server, "welcome");
	expect_text(client, "welcome");
	assert_talk_by_tcp(client, server);
	assert_ok(close(server));
	expect_end(client);
}
END_TEST

START_TEST(a_plain_server_gets_only_the_clients_bytes)
{
	const int listener = plain_listener(first_address());
	const int client = new_client(name_of(listener));
	const int server = (int)syscall(SYS_accept4, listener, NULL, NULL, 0);

	assert_talk_by_tcp(client, server);
	ck_assert(!is_readable(listener, 0));
	assert_ok(close(client));
	expect_end(server);
}
END_TEST

static void talk_for_a_while(int client, int server)
{
	for (int round = 0; round < 50; round++) {
		assert_talk(client, server);
		usleep(2000);
	}
}

START_TEST(a_wildcard_listener_serves_an_address_without_rdma)
{
	int listener;
	int client;
	union address bound;

	/* NOLINTNEXTLINE(cert-env33-c) */
	assert_ok(system("PATH=/usr/sbin:/sbin:/usr/bin ip address replace 203.0.113.1/32 dev lo"));
	listener = new_listener(wildcard_address(AF_INET));
	bound = name_of(listener);
	client = new_client(parse_address("203.0.113.1", address_port(&bound.sa)));
	talk_for_a_while(client, accept_next(listener));
}
END_TEST

static void switch_all_ports(const char *action)
{
	for (int port = 1; port <= (fabric_has(FABRIC_INFINIBAND) ? 3 : 2); port++) {
		char command[32];

		snprintf(command, sizeof(command), "%s %d", action, port);
		fabric_command(command);
	}
}

static void restore_ports(void)
{
	switch_all_ports("port-up");
}

START_TEST(loopback_works_while_the_fabric_is_down)
{
	struct link link;

	assert_ok(atexit(restore_ports));
	switch_all_ports("port-down");
	link = link_at(parse_address("127.0.0.1", 0));
	talk_for_a_while(link.client, link.server);
}
END_TEST

static int new_shared_listener(union address address)
{
	const int fd = new_socket(AF_INET, SOCK_STREAM);

	set_option(fd, SOL_SOCKET, SO_REUSEPORT, 1);
	assert_ok(bind(fd, &address.sa, sizeof(address.sin)));
	assert_ok(listen(fd, 8));
	return fd;
}

START_TEST(listeners_share_a_port_and_the_connections_of_each_move)
{
	const int first = new_shared_listener(first_address());
	struct pollfd listeners[] = {
		{ first, POLLIN, 0 },
		{ new_shared_listener(name_of(first)), POLLIN, 0 },
	};
	bool has_served[2] = { false, false };

	/* The kernel chooses by a hash of the client's port. */
	for (int clients = 0; !has_served[0] || !has_served[1]; clients++) {
		const int client = new_client(name_of(first));
		int chosen;
		int server;

		require(clients < 100, "one listener gets every client");
		ck_assert_int_eq(poll(listeners, 2, WAIT_LIMIT_MS), 1);
		chosen = !listeners[0].revents;
		server = accept_next(listeners[chosen].fd);
		(has_served[chosen] ? assert_talk : assert_talk_by_rdma)(client, server);
		has_served[chosen] = true;
	}
}
END_TEST

static void serve_for_ever(int listener)
{
	for (;;) {
		const int fd = accept_next(listener);
		char byte;

		while (read(fd, &byte, 1) == 1)
			put_text(fd, "?");
		assert_ok(close(fd));
	}
}

/* As in nginx's reload: a new worker starts while the old one cannot react. */
START_TEST(a_new_worker_serves_while_the_old_one_is_stopped)
{
	const int listener = new_listener(first_address());
	const pid_t old_worker = start_child(serve_for_ever, listener);
	const int old_client = new_client(name_of(listener));
	pid_t new_worker;
	int client;

	exchange_until_moved(old_client);
	signal_child(old_worker, SIGSTOP);
	new_worker = start_child(serve_for_ever, listener);
	client = new_client(name_of(listener));
	put_text(client, "?");
	expect_text(client, "?");
	assert_ok(close(client));

	assert_ok(kill(old_worker, SIGCONT));
	exchange_until_moved(old_client);
	signal_child(old_worker, SIGKILL);
	client = new_client(name_of(listener));
	put_text(client, "?");
	expect_text(client, "?");
	signal_child(new_worker, SIGKILL);
}
END_TEST

/* As after a binary upgrade, or from systemd: the library has not seen the listener being made. */
START_TEST(the_connections_of_an_inherited_listener_move)
{
	const int listener = plain_listener(first_address());
	const int client = new_client(name_of(listener));

	assert_talk_by_rdma(client, accept_next(listener));
}
END_TEST

START_TEST(setuid_to_the_same_user_keeps_a_connection)
{
	const struct link link = new_link();

	put_text(link.client, "unread");
	assert_ok(setuid(getuid()));
	expect_text(link.server, "unread");
	assert_talk_by_rdma(link.client, link.server);
}
END_TEST

static void greet_and_echo(int fd, int control)
{
	char byte;

	put_text(fd, "unread");
	put_text(control, "sent");
	while (read(fd, &byte, 1) == 1)
		put_text(fd, "?");
}

START_TEST(dropping_privileges_keeps_connections_and_waiting_clients)
{
	const struct peer peer = start_peer(greet_and_echo);
	const struct link link = new_link();
	const int waiting = new_client(name_of(link.listener));
	int client;

	expect_text(peer.control, "sent");
	put_text(link.server, "unread");
	assert_ok(setgroups(0, NULL));
	assert_ok(setgid(NOBODY));
	assert_ok(setuid(NOBODY));
	expect_text(peer.fd, "unread");
	expect_text(link.client, "unread");
	assert_talk(link.client, link.server);
	assert_talk(waiting, accept_next(link.listener));

	/* The ports of the earlier clients are root's, so only these two can move. */
	exchange_until_moved(peer.fd);
	client = new_client(name_of(link.listener));
	assert_talk_by_rdma(client, accept_next(link.listener));
}
END_TEST

static void add_tests(TCase *tests)
{
	use_moved_connections(tests);
	tcase_add_loop_test(tests, a_plain_client_gets_only_the_servers_bytes, 0, 2);
	tcase_add_test(tests, a_plain_server_gets_only_the_clients_bytes);
	tcase_add_test(tests, a_wildcard_listener_serves_an_address_without_rdma);
	tcase_add_test(tests, listeners_share_a_port_and_the_connections_of_each_move);
	tcase_add_test(tests, a_new_worker_serves_while_the_old_one_is_stopped);
	tcase_add_test(tests, the_connections_of_an_inherited_listener_move);
	tcase_add_test(tests, setuid_to_the_same_user_keeps_a_connection);
	/* The simulator's namespace has only one user. */
	if (!on_simulator())
		tcase_add_test(tests, dropping_privileges_keeps_connections_and_waiting_clients);
	tcase_add_test(tests, loopback_works_while_the_fabric_is_down);
}

const struct test_suite servers_suite = { "servers", FABRIC_DEVICES, add_tests, true };
