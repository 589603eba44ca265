// SPDX-License-Identifier: BSD-2-Clause
/* What one thread does to a socket on which others wait. */
#include "scenario.h"

struct readers {
	int fd;
	int set;
	struct background jobs[5];
};

static void start_readers(struct readers *readers, int fd)
{
	readers->fd = fd;
	readers->set = set_with(fd, EPOLLIN | EPOLLRDHUP);
	start_blocked(&readers->jobs[0], call_recv, &readers->fd);
	start_blocked(&readers->jobs[1], call_recv, &readers->fd);
	start_blocked(&readers->jobs[2], call_poll, &readers->fd);
	start_blocked(&readers->jobs[3], call_select, &readers->fd);
	start_blocked(&readers->jobs[4], call_epoll, &readers->set);
}

static void see_readers(struct readers *readers)
{
	for (size_t i = 0; i < ARRAY_SIZE(readers->jobs); i++)
		see(background_finish(&readers->jobs[i]));
}

SCENARIO(shutdown_wakes_every_reader)
{
	const struct ends ends = connect_ends();
	struct readers readers;

	start_readers(&readers, ends.server);
	if (variant == 2)
		see(net->shutdown(ends.client, SHUT_WR));
	else
		see(net->shutdown(ends.server, variant ? SHUT_RDWR : SHUT_RD));
	see_readers(&readers);
}

SCENARIO(shutdown_wakes_every_reader_of_datagrams)
{
	const int fd = bound_socket(SOCK_DGRAM, device_address());
	struct readers readers;

	start_readers(&readers, fd);
	see(net->shutdown(fd, SHUT_RD));
	see_readers(&readers);
}

SCENARIO(shutdown_wakes_a_sender)
{
	struct ends ends = connect_narrow_ends();
	struct background sender;
	struct background reader;
	int sent;

	start_blocked(&reader, call_recv, &ends.client);
	start_blocked(&sender, call_flood, &ends.client);
	see(net->shutdown(ends.client, SHUT_WR));
	sent = background_finish(&sender);
	see_true(sent > 0 && sent < FLOOD_SIZE);
	receive_pattern(ends.server, (size_t)sent);
	see_recv(ends.server, 8, 0);
	say(ends.server, "x");
	see(background_finish(&reader));
}

SCENARIO(shutdown_wakes_accept)
{
	int listener = listen_on(device_address());
	struct background acceptor;
	struct background poller;

	start_blocked(&acceptor, call_accept, &listener);
	start_blocked(&poller, call_poll, &listener);
	see(net->shutdown(listener, SHUT_RDWR));
	see(background_finish(&acceptor));
	see_events(background_finish(&poller));
}

SCENARIO(close_under_a_reader)
{
	struct ends ends = connect_ends();
	struct background job;

	start_blocked(&job, call_recv, &ends.server);
	drop(ends.server);
	drop(ends.client);
	expect_difference(CLOSE_UNDER_A_CALL);
	see(background_finish(&job));
}

SCENARIO(both_directions_at_once)
{
	struct ends ends = connect_narrow_ends();
	struct background jobs[2];

	start_blocked(&jobs[0], call_flood, &ends.client);
	start_blocked(&jobs[1], call_flood, &ends.server);
	receive_pattern(ends.client, FLOOD_SIZE);
	receive_pattern(ends.server, FLOOD_SIZE);
	see(background_finish(&jobs[0]));
	see(background_finish(&jobs[1]));
}

SCENARIO(changing_a_set_wakes_its_waiter)
{
	const struct ends ends = connect_ends();
	int set = keep(net->epoll_create(0));
	struct background job;

	start_blocked(&job, call_epoll, &set);
	see(set_control(set, EPOLL_CTL_ADD, ends.server, EPOLLIN));
	say(ends.client, "x");
	see_events(background_finish(&job));
	see_recv(ends.server, 8, 0);

	start_blocked(&job, call_epoll, &set);
	see(set_control(set, EPOLL_CTL_MOD, ends.server, EPOLLOUT));
	see_events(background_finish(&job));
}

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, shutdown_wakes_every_reader, 0, 3);
	tcase_add_test(tests, shutdown_wakes_every_reader_of_datagrams);
	tcase_add_test(tests, shutdown_wakes_a_sender);
	tcase_add_test(tests, shutdown_wakes_accept);
	tcase_add_test(tests, close_under_a_reader);
	tcase_add_test(tests, both_directions_at_once);
	tcase_add_test(tests, changing_a_set_wakes_its_waiter);
}

const struct test_suite threads_suite = { .name = "threads",
					  .needs = FABRIC_DEVICES,
					  .add_tests = add_tests };
