// SPDX-License-Identifier: BSD-2-Clause
/* Peers that stop, links that go, and devices that are removed. */
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

#define DEFAULT_RING (128 * 1024)

static void send_and_exit(int fd)
{
	send_pattern(fd, 0, DEFAULT_RING / 4, 1000);
	exit(EXIT_SUCCESS);
}

START_TEST(an_exit_loses_no_data)
{
	pid_t peer;
	const int fd = connect_to(
		start_server(fabric_address(FIRST_DEVICE, AF_INET), send_and_exit, &peer));

	await_clean_exit(peer);
	expect_pattern(fd, 0, DEFAULT_RING / 4);
	assert_ok(rclose(fd));
}
END_TEST

static ssize_t send_and_cut_link(void *fd, const char *bytes, size_t size)
{
	(void)bytes;
	send_pattern((int)(intptr_t)fd, 0, size, size);
	fabric_command("control link loss 100%");
	return (ssize_t)size;
}

/* libc flushes its streams after every exit handler. */
static void exit_and_lose_disconnect(int fd)
{
	const cookie_io_functions_t functions = { .write = send_and_cut_link };

	fputs("last words", fopencookie((void *)(intptr_t)fd, "w", functions));
	exit(EXIT_SUCCESS);
}

START_TEST(an_exit_ends_the_stream_although_its_disconnect_is_lost)
{
	pid_t peer;
	const int fd = connect_to(start_server(fabric_address(FIRST_DEVICE, AF_INET),
					       exit_and_lose_disconnect, &peer));

	await_clean_exit(peer);
	expect_pattern(fd, 0, strlen("last words"));
	ck_assert_int_eq(rrecv(fd, &(char){ 0 }, 1, 0), 0);
	fabric_command("control link reset");
	assert_ok(rclose(fd));
}
END_TEST

static long sends_at_poll;
static const struct verb_counts *counts;

static void note_sends(void)
{
	sends_at_poll = counts->sends;
}

/* The peer would answer the probe with a NAK, long before the QP's time-out. */
START_TEST(an_unconfirmed_send_is_followed_by_a_probe_while_it_waits)
{
	const struct ends ends = open_ends();

	swallow_sends();
	counts = count_verbs();
	run_at_each_poll(note_sends);
	send_pattern(ends.client, 0, 10, 10);
	ck_assert_int_ge(sends_at_poll, 2);
	_exit(EXIT_SUCCESS);
}
END_TEST

/* The simulator gives out QP numbers in order, so the next one can be put into a connection. */
START_TEST(a_request_that_is_rejected_as_stale_is_repeated_from_the_same_port)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	const int client = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
	const union address address = local_address(listener);
	struct pair pair = pair_prepare(RDMA_PS_TCP, AF_INET);
	struct rdma_cm_id *impostor = open_client(pair.listener);
	struct rdma_conn_param param = { .qp_num = pair.client->qp->qp_num + 1 };
	union address source;

	assert_ok(rdma_connect(impostor, &param));
	pair.server = take_request(pair.listener);
	assert_fails(rconnect(client, &address.sa, sizeof(address.sin)), EINPROGRESS);
	source = local_address(client);
	ck_assert_int_eq(await_events(client, POLLOUT), POLLOUT);
	ck_assert_uint_eq(local_address(client).sin.sin_port, source.sin.sin_port);
	assert_ok(rclose(client));
	assert_ok(rclose(listener));
	close_id(impostor);
	pair_close(&pair);
}
END_TEST

START_TEST(the_end_of_file_is_an_edge_even_behind_unread_data)
{
	const struct ends ends = open_ends();
	const int set = repoll_create(0);
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	assert_ok(repoll_ctl(set, EPOLL_CTL_ADD, ends.server, &event));
	send_pattern(ends.client, 0, 1, 1);
	ck_assert_int_eq(repoll_wait(set, &event, 1, WAIT_LIMIT_MS), 1);
	ck_assert_int_eq(repoll_wait(set, &event, 1, 0), 0);
	assert_ok(rshutdown(ends.client, SHUT_WR));
	ck_assert_int_eq(repoll_wait(set, &event, 1, WAIT_LIMIT_MS), 1);
	assert_ok(rclose(set));
	close_ends(ends);
}
END_TEST

static int close_socket(void *fd)
{
	return rclose(*(int *)fd);
}

static void await_signal(int fd)
{
	send_pattern(fd, 0, 1, 1);
	pause();
}

START_TEST(a_close_stops_waiting_when_the_peer_is_killed)
{
	pid_t peer;
	int fd = connect_to(
		start_server(fabric_address(FIRST_DEVICE, AF_INET), await_signal, &peer));
	struct background job;

	expect_pattern(fd, 0, 1);
	assert_ok(rsetsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 100000 },
			      sizeof(struct linger)));
	swallow_sends();
	background_start(&job, close_socket, &fd);
	background_await_sleep(&job, SYS_ppoll);
	assert_ok(kill(peer, SIGKILL));
	assert_ok(background_finish(&job));
}
END_TEST

static void await_failure(int fd)
{
	ck_assert_int_eq(rpoll(&(struct pollfd){ fd, 0, 0 }, 1, -1), 1);
}

/* The stream itself survives, and can send once the link is back. */
START_TEST(a_shutdown_wakes_a_reader_while_the_link_is_down)
{
	struct ends ends = open_across_link();
	struct background job;

	background_start(&job, receive_one_byte, &ends.client);
	background_await_sleep(&job, SYS_read);
	fabric_command("port-down 3");
	assert_ok(rshutdown(ends.client, SHUT_RD));
	ck_assert_int_eq(background_finish(&job), 0);
	fabric_command("port-up 3");
	send_pattern(ends.client, 0, 10, 10);
	expect_pattern(ends.server, 0, 10);
	close_ends(ends);
}
END_TEST

START_TEST(a_shutdown_wakes_a_reader_although_no_send_completes)
{
	struct ends ends = open_ends();
	struct background job;

	background_start(&job, receive_one_byte, &ends.client);
	background_await_sleep(&job, SYS_read);
	swallow_sends();
	assert_ok(rshutdown(ends.client, SHUT_RD));
	ck_assert_int_eq(background_finish(&job), 0);
	ck_assert_int_eq(rpoll(&(struct pollfd){ ends.client, 0, 0 }, 1, 100), 0);
}
END_TEST

/* One test, since each of these takes seconds and they can run side by side. */
START_TEST(a_lost_link_ends_every_wait)
{
	struct ends closing = open_across_link();
	const struct ends sending = open_across_link();
	const struct ends blocking = open_across_link();
	const struct ends probing = open_across_link();
	struct background job;
	struct ibv_path_data path;
	socklen_t size = sizeof(path);
	char byte = 0;

	set_number(probing.client, IPPROTO_TCP, TCP_KEEPIDLE, 1);
	set_number(probing.client, SOL_SOCKET, SO_KEEPALIVE, 1);
	/* Probes on a sound link are invisible. */
	ck_assert_int_eq(rpoll(&(struct pollfd){ probing.server, POLLIN, 0 }, 1, 1200), 0);
	send_pattern(sending.server, 0, 10, 10);
	fabric_command("port-down 3");

	background_start(&job, close_socket, &closing.client);
	assert_fails(rsend(sending.client, &byte, 1, MSG_DONTWAIT), EAGAIN);
	assert_fails(rsend(blocking.client, &byte, 1, 0), ETIMEDOUT);
	await_failure(sending.client);
	/* Unread data outlasts the failure. */
	usleep(100 * 1000);
	expect_pattern(sending.client, 0, 10);
	assert_fails(rrecv(sending.client, &byte, 1, 0), ETIMEDOUT);
	assert_fails(rrecv(probing.client, &byte, 1, 0), ETIMEDOUT);
	assert_ok(background_finish(&job));

	/* The id is gone, so no repeat of its disconnect can make the failure an end of file. */
	ck_assert_int_eq(rgetsockopt(sending.client, SOL_RDMA, RDMA_ROUTE, &path, &size), 0);
	ck_assert_uint_eq(size, 0);
	fabric_command("port-up 3");
	assert_fails(rrecv(sending.server, &byte, 1, MSG_DONTWAIT), EAGAIN);
	assert_ok(rclose(closing.server));
	close_ends(sending);
	close_ends(blocking);
	close_ends(probing);
}
END_TEST

/* The link still carries the disconnect, which the peer cannot tell from an orderly death. */
START_TEST(a_send_that_the_device_has_failed_does_not_succeed)
{
	static const char bytes[20000];
	const bool times_out = _i % 2;
	const struct ends ends = open_ends();

	send_pattern(ends.client, 0, 10, 10);
	fabric_command(times_out ? "control fail work RETRY_EXC_ERR all"
				 : "control fail work LOC_QP_OP_ERR all");
	assert_fails(rsend(ends.client, bytes, _i / 2 ? sizeof(bytes) : 10, 0),
		     times_out ? ETIMEDOUT : ECONNRESET);
	fabric_command("control clear");
	close_ends(ends);
}
END_TEST

START_TEST(a_removed_device_fails_its_sockets)
{
	const int listener = listen_on(fabric_address(OTHER_DEVICE, AF_INET));
	const struct ends ends = connect_ends(open_socket(AF_INET, SOCK_STREAM), listener);
	pid_t removal;

	send_pattern(ends.client, 0, 10, 10);
	await_events(ends.server, POLLIN);
	removal = fabric_command_start("remove-device");
	assert_fails(raccept(listener, NULL, NULL), ENODEV);
	ck_assert(await_events(ends.server, POLLRDHUP) & POLLRDHUP);
	expect_pattern(ends.server, 0, 10);
	close_ends(ends);
	assert_ok(rclose(listener));
	await_clean_exit(removal);
	await_descriptors(VERBS_NODES, 0);
	fabric_command("add-device");
}
END_TEST

START_TEST(a_device_can_be_removed_once_its_sockets_are_closed)
{
	const int listener = listen_on(fabric_address(OTHER_DEVICE, AF_INET));
	const struct ends ends = connect_ends(open_socket(AF_INET, SOCK_STREAM), listener);

	assert_ends_work(ends);
	close_ends(ends);
	assert_ok(rclose(listener));
	fabric_command("remove-device");
	await_no_thread_named(WATCH_THREAD);
	fabric_command("add-device");
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, the_end_of_file_is_an_edge_even_behind_unread_data);
	tcase_add_test(tests, an_exit_loses_no_data);
	tcase_add_test(tests, a_close_stops_waiting_when_the_peer_is_killed);
	tcase_add_test(tests, a_shutdown_wakes_a_reader_although_no_send_completes);
	/* On the other fabrics a host's own traffic never meets the link. */
	if (fabric_has(FABRIC_INFINIBAND)) {
		tcase_add_test(tests, a_lost_link_ends_every_wait);
		tcase_add_test(tests, a_shutdown_wakes_a_reader_while_the_link_is_down);
	}
	if (on_simulator()) {
		tcase_add_loop_test(tests, a_send_that_the_device_has_failed_does_not_succeed, 0,
				    4);
		tcase_add_test(tests, an_exit_ends_the_stream_although_its_disconnect_is_lost);
		tcase_add_test(tests, an_unconfirmed_send_is_followed_by_a_probe_while_it_waits);
		tcase_add_test(tests,
			       a_request_that_is_rejected_as_stale_is_repeated_from_the_same_port);
	}
	tcase_add_test(tests, a_removed_device_fails_its_sockets);
	tcase_add_test(tests, a_device_can_be_removed_once_its_sockets_are_closed);
}

const struct test_suite loss_suite = { "loss", FABRIC_DEVICES, add_tests, true };
