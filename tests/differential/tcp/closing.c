// SPDX-License-Identifier: BSD-2-Clause
/* Half-close, close and reset. */
#include "scenario.h"

/* Variant 1 swaps the roles, which the protocol treats differently. */
static struct ends connect_either_way(void)
{
	const struct ends ends = connect_ends();

	return variant ? (struct ends){ ends.server, ends.client } : ends;
}

static void see_aftermath(int fd)
{
	see_state(fd);
	see_peer(fd);
	see_recv(fd, 8, MSG_DONTWAIT);
	see_state(fd);
	see_recv(fd, 8, MSG_DONTWAIT);
	see(net->send(fd, "x", 1, 0));
	see(net->send(fd, "x", 1, 0));
	see_error(fd);
	see_local(fd);
	see(net->shutdown(fd, SHUT_RDWR));
}

SCENARIO(half_close)
{
	const struct ends ends = connect_either_way();

	say(ends.client, "question");
	see(net->shutdown(ends.client, SHUT_WR));
	see(net->shutdown(ends.client, SHUT_WR));
	see(net->send(ends.client, "x", 1, 0));
	see_state(ends.client);
	await_events(ends.server, POLLRDHUP);
	see_state(ends.server);
	see_recv(ends.server, 20, 0);
	see_recv(ends.server, 20, 0);
	see_state(ends.server);
	see_peer(ends.server);

	say(ends.server, "answer");
	see(net->shutdown(ends.server, SHUT_WR));
	see_state(ends.server);
	await_events(ends.client, POLLRDHUP);
	see_aftermath(ends.client);
}

SCENARIO(half_closed_end_receives_any_amount)
{
	struct ends ends = connect_narrow_ends();
	struct background job;

	see(net->shutdown(ends.client, SHUT_WR));
	see_recv(ends.server, 8, 0);
	background_start(&job, call_flood, &ends.server);
	receive_pattern(ends.client, FLOOD_SIZE);
	see(background_finish(&job));
}

SCENARIO(shutdown_for_reading)
{
	const struct ends ends = connect_ends();

	deliver(ends.client, ends.server, "old");
	see(net->shutdown(ends.server, SHUT_RD));
	see_state(ends.server);
	see_recv(ends.server, 8, 0);
	see_recv(ends.server, 8, 0);
	see_state(ends.client);
	say(ends.server, "out");
	see_recv(ends.client, 3, MSG_WAITALL);
	see(net->send(ends.client, "new", 3, 0));
	for (int tries = 0; tries < WAIT_LIMIT_MS; tries++)
		if (net->recv(ends.server, NULL, 3, MSG_PEEK | MSG_TRUNC) == 3 || usleep(1000))
			break;
	see_recv(ends.server, 8, 0);
}

SCENARIO(shutdown_both_ways)
{
	const struct ends ends = connect_ends();

	deliver(ends.server, ends.client, "unread");
	say(ends.client, "last");
	see(net->shutdown(ends.client, SHUT_RDWR));
	see_state(ends.client);
	see(net->send(ends.client, "x", 1, 0));
	see_recv(ends.client, 8, 0);
	see_recv(ends.client, 8, 0);
	await_events(ends.server, POLLRDHUP);
	see_state(ends.server);
	see_recv(ends.server, 8, 0);
	see(net->send(ends.server, "x", 1, 0));
	await_events(ends.server, POLLHUP);
	see_aftermath(ends.server);
}

SCENARIO(data_comes_before_the_end_of_file)
{
	const struct ends ends = connect_either_way();
	const size_t size = 40000;

	see(net->send(ends.client, pattern(), size, 0));
	drop(ends.client);
	await_events(ends.server, POLLRDHUP);
	see_state(ends.server);
	receive_pattern(ends.server, size);
	see_recv(ends.server, 8, 0);
	see_recv(ends.server, 8, MSG_PEEK | MSG_DONTWAIT);
	see_state(ends.server);
	see_error(ends.server);
	see_peer(ends.server);
	see(net->shutdown(ends.server, SHUT_WR));
}

SCENARIO(close_of_a_full_connection_loses_nothing)
{
	const struct ends ends = connect_narrow_ends();
	const size_t size = fill(ends.client);

	drop(ends.client);
	receive_pattern(ends.server, size);
	see_recv(ends.server, 8, 0);
}

SCENARIO(answer_and_close_in_quick_succession)
{
	const int listener = listen_on(device_address());

	for (int round = 0; round < 5; round++) {
		const int client = client_of(local_address(listener));
		int server;

		say(client, "get");
		see(net->shutdown(client, SHUT_WR));
		server = accept_from(listener);
		see_recv(server, 8, MSG_WAITALL);
		see(net->send(server, pattern(), 20000, 0));
		drop(server);
		receive_pattern(client, 20000);
		see_recv(client, 8, 0);
		see_error(client);
		drop(client);
	}
}

SCENARIO(lingering_close_delivers)
{
	const struct ends ends = connect_ends();
	const struct linger linger = { 1, 60 };

	see(net->setsockopt(ends.client, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
	say(ends.client, "last");
	drop(ends.client);
	see_recv(ends.server, 8, MSG_WAITALL);
	see_recv(ends.server, 8, 0);
}

SCENARIO(writes_after_the_peer_has_closed)
{
	const struct ends ends = connect_either_way();

	say(ends.client, "bye");
	drop(ends.client);
	await_events(ends.server, POLLRDHUP);
	see(net->send(ends.server, "lost", 4, 0));
	await_events(ends.server, POLLHUP);
	see_aftermath(ends.server);
}

SCENARIO(close_with_unread_data_resets)
{
	const struct ends ends = connect_either_way();

	deliver(ends.server, ends.client, "unread");
	deliver(ends.client, ends.server, "last");
	drop(ends.client);
	await_events(ends.server, POLLHUP);
	see_aftermath(ends.server);
}

SCENARIO(reset_after_a_half_close)
{
	const struct ends ends = connect_ends();

	deliver(ends.server, ends.client, "unread");
	see(net->shutdown(ends.client, variant ? SHUT_RDWR : SHUT_WR));
	await_events(ends.server, POLLRDHUP);
	drop(ends.client);
	/* After SHUT_RDWR, rsockets have no reset to wait for. */
	if (!variant || !net->rdma)
		await_events(ends.server, POLLHUP);
	if (variant) {
		expect_difference(RESET_AFTER_SHUTDOWN);
		see_error(ends.server);
	} else {
		see_aftermath(ends.server);
	}
}

SCENARIO(each_call_reports_a_reset_once)
{
	const int listener = listen_on(device_address());

	for (int call = 0; call < 3; call++) {
		const struct ends ends = connect_through(listener);

		abort_connection(ends.client);
		await_events(ends.server, POLLHUP);
		if (call == 1)
			see_error(ends.server);
		if (call == 2)
			see(net->send(ends.server, "x", 1, 0));
		see_aftermath(ends.server);
		see(connect_to(ends.server, local_address(listener)));
	}
}

SCENARIO(close_wakes_a_blocked_sender)
{
	struct ends ends = connect_narrow_ends();
	struct background job;
	int sent;

	start_blocked(&job, call_flood, &ends.client);
	await_events(ends.server, POLLIN);
	drop(ends.server);
	sent = background_finish(&job);
	see_true(sent > 0 && sent < FLOOD_SIZE);
	see(net->send(ends.client, "x", 1, 0));
	see_aftermath(ends.client);
}

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, half_close, 0, 2);
	tcase_add_test(tests, half_closed_end_receives_any_amount);
	tcase_add_test(tests, shutdown_for_reading);
	tcase_add_test(tests, shutdown_both_ways);
	tcase_add_loop_test(tests, data_comes_before_the_end_of_file, 0, 2);
	tcase_add_test(tests, close_of_a_full_connection_loses_nothing);
	tcase_add_test(tests, answer_and_close_in_quick_succession);
	tcase_add_test(tests, lingering_close_delivers);
	tcase_add_loop_test(tests, writes_after_the_peer_has_closed, 0, 2);
	tcase_add_loop_test(tests, close_with_unread_data_resets, 0, 2);
	tcase_add_loop_test(tests, reset_after_a_half_close, 0, 2);
	tcase_add_test(tests, each_call_reports_a_reset_once);
	tcase_add_test(tests, close_wakes_a_blocked_sender);
}

const struct test_suite closing_suite = { .name = "closing",
					  .needs = FABRIC_DEVICES,
					  .add_tests = add_tests };
