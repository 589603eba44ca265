// SPDX-License-Identifier: BSD-2-Clause
/* repoll sets. */
#include "scenario.h"

#define ALL_EVENTS (EPOLLIN | EPOLLOUT | EPOLLRDHUP)

/* What a set with one member reports, at once or after a wait. */
static uint32_t reported(int set, int timeout)
{
	struct epoll_event events[4] = { { 0 } };
	const int count = net->epoll_wait(set, events, ARRAY_SIZE(events), timeout);

	require(count == 1 || (!count && !timeout), "epoll_wait gives %d", count);
	return count ? events[0].events : 0;
}

#define see_now(set)  see_events(reported(set, 0))
#define see_next(set) see_events(reported(set, WAIT_LIMIT_MS))

/* Variant 1 has connected datagram sockets. */
static struct ends connect_either_kind(void)
{
	struct ends ends;

	if (!variant)
		return connect_ends();
	ends.client = open_socket(AF_INET, SOCK_DGRAM);
	ends.server = bound_socket(SOCK_DGRAM, device_address());
	assert_ok(connect_to(ends.client, local_address(ends.server)));
	return ends;
}

SCENARIO(level_triggered)
{
	const struct ends ends = connect_either_kind();
	const int set = set_with(ends.server, EPOLLIN);

	see_now(set);
	say(ends.client, "x");
	see_next(set);
	see_now(set);
	see(set_control(set, EPOLL_CTL_MOD, ends.server, ALL_EVENTS));
	see_now(set);
	see_recv(ends.server, 1, 0);
	see_now(set);
	see(set_control(set, EPOLL_CTL_MOD, ends.server, EPOLLIN));
	see_now(set);
	say(ends.client, "y");
	see_next(set);
	see(set_control(set, EPOLL_CTL_DEL, ends.server, 0));
	see_now(set);
	see(set_control(set, EPOLL_CTL_ADD, ends.server, EPOLLIN));
	see_now(set);
}

SCENARIO(edge_triggered)
{
	const struct ends ends = connect_either_kind();
	const int set = set_with(ends.server, EPOLLIN | EPOLLET);

	say(ends.client, "a");
	see_next(set);
	see_now(set);
	say(ends.client, "b");
	see_next(set);
	see_now(set);
	see(set_control(set, EPOLL_CTL_MOD, ends.server, EPOLLIN | EPOLLET));
	see_now(set);
	see_recv(ends.server, 1, 0);
	see_recv(ends.server, 1, 0);
	see_now(set);

	/* An edge whose data has been taken is not reported. */
	say(ends.client, "c");
	see_recv(ends.server, 1, 0);
	see_now(set);
	say(ends.client, "d");
	see_next(set);
}

SCENARIO(end_of_file_is_an_edge_behind_unread_data)
{
	const struct ends ends = connect_ends();
	const int set = set_with(ends.server, EPOLLIN | EPOLLET);

	say(ends.client, "x");
	see_next(set);
	drop(ends.client);
	see_next(set);
	see_state(ends.server);
}

SCENARIO(edge_triggered_sender_is_always_woken)
{
	struct ends ends = connect_narrow_ends();
	const int set = set_with(ends.client, EPOLLOUT | EPOLLET);

	see_now(set);
	see_now(set);
	for (int round = 0; round < 3; round++) {
		receive_pattern(ends.server, fill(ends.client));
		see_next(set);
	}
}

SCENARIO(one_shot)
{
	const struct ends ends = connect_either_kind();
	const int set = set_with(ends.server, EPOLLIN | EPOLLONESHOT);

	say(ends.client, "a");
	see_next(set);
	see_now(set);
	see_recv(ends.server, 1, 0);
	deliver(ends.client, ends.server, "b");
	see_now(set);
	see(set_control(set, EPOLL_CTL_ADD, ends.server, EPOLLIN));
	see(set_control(set, EPOLL_CTL_MOD, ends.server, EPOLLIN | EPOLLONESHOT));
	see_now(set);
	net->shutdown(ends.server, SHUT_RDWR);
	see_now(set);
}

SCENARIO(hang_ups_and_errors)
{
	const uint32_t mode = variant ? EPOLLET : 0;
	const struct ends ends = connect_ends();
	const int set = set_with(ends.server, EPOLLRDHUP | mode);
	const int deaf = set_with(ends.server, mode);

	deliver(ends.client, ends.server, "x");
	see_now(set);
	see(net->shutdown(ends.client, SHUT_WR));
	see_next(set);
	see_now(set);
	see_now(deaf);
	abort_connection(ends.client);
	see_next(deaf);
	see_now(set);
	see_error(ends.server);
	see_now(deaf);
}

SCENARIO(members_that_connect_and_listen)
{
	const int listener = bound_socket(SOCK_STREAM, device_address());
	const int fd = open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
	const int accepting = set_with(listener, ALL_EVENTS | EPOLLET);
	const int connecting = set_with(fd, ALL_EVENTS | EPOLLET);

	see_now(connecting);
	see(connect_to(fd, local_address(listener)));
	see_next(connecting);
	see(connect_to(fd, local_address(listener)));

	see(net->listen(listener, 4));
	see_now(accepting);
	see(connect_to(fd, local_address(listener)));
	see_next(connecting);
	see_next(accepting);
	see_now(accepting);
	client_of(local_address(listener));
	see_next(accepting);

	see(set_control(connecting, EPOLL_CTL_MOD, fd, EPOLLIN));
	say(accept_from(listener), "x");
	see_next(connecting);
}

SCENARIO(closed_members_are_forgotten)
{
	const struct ends ends = connect_either_kind();
	const int set = set_with(ends.server, ALL_EVENTS);
	int fd;

	see_now(set);
	drop(ends.server);
	see_now(set);
	see(set_control(set, EPOLL_CTL_DEL, ends.server, 0));

	do
		fd = open_socket(AF_INET, SOCK_STREAM);
	while (fd < ends.server);
	see_now(set);
	see(set_control(set, EPOLL_CTL_MOD, fd, EPOLLOUT));
	see(set_control(set, EPOLL_CTL_ADD, fd, EPOLLOUT));
	see_now(set);
	drop(set);
	see_state(fd);
}

/* Every member is ready, and must be reported once before any is reported twice. */
SCENARIO(fairness)
{
	static const int rooms[] = { 1, 2, 8 };
	const int set = keep(net->epoll_create(0));
	struct epoll_event events[8];
	int turns[ARRAY_SIZE(events)] = { 0 };
	const int members = ARRAY_SIZE(turns);

	for (int i = 0; i < members; i++) {
		struct epoll_event event = { EPOLLOUT, { .u32 = (uint32_t)i } };

		see(net->epoll_ctl(set, EPOLL_CTL_ADD,
				   i % 3 ? open_socket(AF_INET, SOCK_DGRAM) : open_pipe().client,
				   &event));
	}
	for (int round = 0; round < 4; round++) {
		for (int calls = 0; calls < members / rooms[variant]; calls++) {
			const long count = see(net->epoll_wait(set, events, rooms[variant], 0));

			for (long i = 0; i < count; i++)
				turns[events[i].data.u32]++;
		}
		for (int i = 0; i < members; i++)
			see(turns[i]);
	}
}

SCENARIO(nested_sets)
{
	const struct ends ends = connect_ends();
	const int inner = set_with(ends.server, EPOLLIN);
	int outer = set_with(inner, EPOLLIN);
	struct background job;

	/* Any message makes a set readable until it is asked, so let the opening ones pass. */
	say(ends.client, "x");
	see_next(inner);
	see_recv(ends.server, 1, 0);
	see_now(inner);

	see_now(outer);
	see_state(inner);
	start_blocked(&job, call_epoll, &outer);
	say(ends.client, "x");
	see_events(background_finish(&job));
	see_state(inner);
	see_next(inner);
	see_now(outer);
	see_recv(ends.server, 1, 0);
	see_now(outer);
	see_state(inner);
	see(set_control(inner, EPOLL_CTL_ADD, outer, EPOLLIN));

	/* A set is an ordinary descriptor to the kernel's own calls. */
	say(ends.client, "y");
	see(is_readable(inner, WAIT_LIMIT_MS));
	see_next(inner);
}

SCENARIO(bad_requests)
{
	const int fd = open_socket(AF_INET, SOCK_STREAM);
	const int set = keep(net->epoll_create(EPOLL_CLOEXEC));
	struct epoll_event event = { EPOLLOUT, { .u64 = 0xfedcba9876543210 } };

	see(net->fcntl(set, F_GETFD));
	see(set_control(set, EPOLL_CTL_MOD, fd, EPOLLIN));
	see(set_control(set, EPOLL_CTL_DEL, fd, EPOLLIN));
	see(set_control(set, 99, fd, EPOLLIN));
	see(set_control(set, EPOLL_CTL_ADD, set, EPOLLIN));
	see(set_control(set, EPOLL_CTL_ADD, -1, EPOLLIN));
	see(set_control(-1, EPOLL_CTL_ADD, fd, EPOLLIN));
	see(set_control(fd, EPOLL_CTL_ADD, set, EPOLLIN));
	see(net->epoll_ctl(set, EPOLL_CTL_ADD, fd, NULL));
	see(net->epoll_ctl(set, EPOLL_CTL_ADD, fd, &event));
	see(net->epoll_ctl(set, EPOLL_CTL_ADD, fd, &event));
	see(set_control(set, EPOLL_CTL_MOD, fd, EPOLLIN | EPOLLEXCLUSIVE));

	see(net->epoll_wait(set, &event, 0, 0));
	see(net->epoll_wait(set, &event, -1, 0));
	see(net->epoll_wait(set, NULL, 1, 0));
	see(net->epoll_wait(fd, &event, 1, 0));
	see(net->epoll_wait(-1, &event, 1, 0));
	event.data.u64 = 0;
	see(net->epoll_wait(set, &event, 1, 0));
	see(event.data.u64 >> 1);

	see(net->epoll_ctl(set, EPOLL_CTL_DEL, fd, NULL));
	see(set_control(set, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLEXCLUSIVE | EPOLLONESHOT));
	see(set_control(set, EPOLL_CTL_ADD, fd, EPOLLIN | EPOLLEXCLUSIVE));
	see(set_control(set, EPOLL_CTL_MOD, fd, EPOLLIN));
}

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, level_triggered, 0, 2);
	tcase_add_loop_test(tests, edge_triggered, 0, 2);
	tcase_add_test(tests, end_of_file_is_an_edge_behind_unread_data);
	tcase_add_test(tests, edge_triggered_sender_is_always_woken);
	tcase_add_loop_test(tests, one_shot, 0, 2);
	tcase_add_loop_test(tests, hang_ups_and_errors, 0, 2);
	tcase_add_test(tests, members_that_connect_and_listen);
	tcase_add_loop_test(tests, closed_members_are_forgotten, 0, 2);
	tcase_add_loop_test(tests, fairness, 0, 3);
	tcase_add_test(tests, nested_sets);
	tcase_add_test(tests, bad_requests);
}

const struct test_suite epoll_suite = { .name = "epoll",
					.needs = FABRIC_DEVICES,
					.add_tests = add_tests };
