// SPDX-License-Identifier: BSD-2-Clause
/* The modes of epoll, and the life of a set. */
#include "sockets.h"
#include "suites.h"

static void send_and_await(struct link link, const char *text)
{
	put_text(link.client, text);
	await_input(link.server);
}

START_TEST(a_level_lasts_and_an_edge_comes_once)
{
	const struct link link = new_link();
	const int level = new_set_with(link.server, EPOLLIN);
	const int edge = new_set_with(link.server, EPOLLIN | EPOLLRDHUP | EPOLLET);

	for (int round = 0; round < 2; round++) {
		put_text(link.client, "x");
		ck_assert_uint_eq(next_events(edge, link.server, WAIT_LIMIT_MS), EPOLLIN);
		ck_assert_uint_eq(next_events(edge, link.server, 5), 0);
		ck_assert_uint_eq(next_events(level, link.server, 0), EPOLLIN);
		ck_assert_uint_eq(next_events(level, link.server, 0), EPOLLIN);
	}
	expect_text(link.server, "xx");
	ck_assert_uint_eq(next_events(level, link.server, 0), 0);
	assert_ok(shutdown(link.client, SHUT_WR));
	ck_assert_uint_eq(next_events(edge, link.server, WAIT_LIMIT_MS), EPOLLIN | EPOLLRDHUP);
}
END_TEST

START_TEST(room_to_send_is_an_edge)
{
	static char bytes[64 * 1024];
	const struct link link = new_link();
	const int set = new_set_with(link.client, EPOLLOUT | EPOLLET);
	ssize_t unread = 0;

	ck_assert_uint_eq(next_events(set, link.client, 0), EPOLLOUT);
	for (ssize_t sent = 0; sent >= 0; sent = send(link.client, bytes, 4096, MSG_DONTWAIT))
		unread += sent;
	while (unread > 0)
		unread -= read(link.server, bytes, sizeof(bytes));
	ck_assert_uint_eq(next_events(set, link.client, WAIT_LIMIT_MS), EPOLLOUT);
}
END_TEST

START_TEST(one_shot_waits_to_be_rearmed)
{
	const struct link link = new_link();
	const int set = new_set_with(link.server, EPOLLIN | EPOLLONESHOT);

	put_text(link.client, "x");
	ck_assert_uint_eq(next_events(set, link.server, WAIT_LIMIT_MS), EPOLLIN);
	expect_text(link.server, "x");
	send_and_await(link, "y");
	ck_assert_uint_eq(next_events(set, link.server, 5), 0);
	watch(set, EPOLL_CTL_MOD, link.server, EPOLLIN | EPOLLONESHOT);
	ck_assert_uint_eq(next_events(set, link.server, 0), EPOLLIN);
	ck_assert_uint_eq(next_events(set, link.server, 0), 0);
}
END_TEST

START_TEST(mistakes_get_the_kernels_errors)
{
	const struct link link = new_link();
	const int set = new_set_with(link.server, EPOLLIN);
	struct epoll_event event = { .events = EPOLLIN };

	assert_fails(epoll_ctl(set, EPOLL_CTL_ADD, link.server, &event), EEXIST);
	assert_fails(epoll_ctl(set, EPOLL_CTL_MOD, link.client, &event), ENOENT);
	assert_fails(epoll_ctl(set, EPOLL_CTL_DEL, link.client, NULL), ENOENT);
	assert_fails(epoll_ctl(set, EPOLL_CTL_ADD, link.client, NULL), EFAULT);
	assert_fails(epoll_ctl(set, 99, link.server, &event), EINVAL);
	assert_fails(epoll_ctl(900, EPOLL_CTL_ADD, link.client, &event), EBADF);
	assert_fails(epoll_ctl(link.listener, EPOLL_CTL_ADD, link.client, &event), EINVAL);
	assert_fails(epoll_wait(set, &event, 0, 0), EINVAL);
}
END_TEST

START_TEST(deleting_or_closing_ends_the_events)
{
	const struct link link = new_link();
	const int set = epoll_create(1);

	send_and_await(link, "x");
	watch(set, EPOLL_CTL_ADD, link.server, EPOLLIN);
	watch(set, EPOLL_CTL_DEL, link.server, 0);
	ck_assert_uint_eq(next_events(set, link.server, 0), 0);
	watch(set, EPOLL_CTL_ADD, link.server, EPOLLIN);
	ck_assert_uint_eq(next_events(set, link.server, 0), EPOLLIN);
	assert_ok(close(link.server));
	ck_assert_uint_eq(next_events(set, link.server, 0), 0);
}
END_TEST

START_TEST(sockets_and_pipes_take_turns)
{
	const struct link link = new_link();
	const int set = new_set_with(link.server, EPOLLIN);
	struct epoll_event events[4];
	uint64_t seen = 0;
	int ends[2];

	assert_ok(pipe(ends));
	watch(set, EPOLL_CTL_ADD, ends[1], EPOLLOUT);
	watch(set, EPOLL_CTL_ADD, link.client, EPOLLOUT);
	send_and_await(link, "x");
	ck_assert_int_eq(epoll_wait(set, events, ARRAY_SIZE(events), 0), 3);
	for (int turn = 0; turn < 6; turn++) {
		ck_assert_int_eq(epoll_wait(set, events, 1, 0), 1);
		seen |= UINT64_C(1) << events[0].data.u32;
	}
	ck_assert_uint_eq(seen, 1ULL << ends[1] | 1ULL << link.client | 1ULL << link.server);
}
END_TEST

START_TEST(a_set_can_be_copied_polled_and_nested)
{
	const struct link link = new_link();
	const int set = new_set_with(link.server, EPOLLIN);
	const int copy = dup(set);
	const int outer = new_set_with(copy, EPOLLIN);

	assert_ok(close(set));
	put_text(link.client, "x");
	await_input(copy);
	ck_assert_uint_eq(next_events(outer, copy, WAIT_LIMIT_MS), EPOLLIN);
	ck_assert_uint_eq(next_events(copy, link.server, WAIT_LIMIT_MS), EPOLLIN);
}
END_TEST

START_TEST(a_copy_of_an_empty_set_is_the_same_set)
{
	const int set = epoll_create1(0);
	const int copy = dup(set);
	const struct link link = new_link();

	watch(copy, EPOLL_CTL_ADD, link.server, EPOLLIN);
	assert_ok(close(copy));
	put_text(link.client, "x");
	ck_assert_uint_eq(next_events(set, link.server, WAIT_LIMIT_MS), EPOLLIN);
}
END_TEST

START_TEST(a_socket_may_be_added_before_it_connects)
{
	const int listener = new_listener(first_address());
	const int client = new_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);
	const int set = new_set_with(client, EPOLLIN | EPOLLOUT | EPOLLET);
	int server;

	assert_fails(start_connect(client, name_of(listener)), EINPROGRESS);
	ck_assert_uint_eq(next_events(set, client, WAIT_LIMIT_MS), EPOLLOUT);
	ck_assert_int_eq(get_option(client, SOL_SOCKET, SO_ERROR), 0);
	server = accept_next(listener);
	assert_talk_by_rdma(client, server);
	watch(set, EPOLL_CTL_MOD, client, EPOLLIN | EPOLLET);
	put_text(server, "x");
	ck_assert_uint_eq(next_events(set, client, WAIT_LIMIT_MS), EPOLLIN);
}
END_TEST

START_TEST(a_listener_may_be_added_before_it_listens)
{
	const union address address = first_address();
	const int listener = new_socket(AF_INET, SOCK_STREAM);
	const int set = new_set_with(listener, EPOLLIN);
	int client;

	assert_ok(bind(listener, &address.sa, sizeof(address.sin)));
	assert_ok(listen(listener, 1));
	ck_assert_uint_eq(next_events(set, listener, 0), 0);
	client = new_client(name_of(listener));
	ck_assert_uint_eq(next_events(set, listener, WAIT_LIMIT_MS), EPOLLIN);
	assert_talk_by_rdma(client, accept_next(listener));
}
END_TEST

static int wait_for_one(void *set)
{
	struct epoll_event event;

	return epoll_wait(*(int *)set, &event, 1, -1) == 1 ? (int)event.data.u32 : -1;
}

START_TEST(a_sleeping_wait_hears_of_its_first_socket)
{
	const struct link link = new_link();
	int set = epoll_create1(0);
	struct background sleeper;

	background_start(&sleeper, wait_for_one, &set);
	background_await_sleep(&sleeper, SYS_epoll_wait);
	watch(set, EPOLL_CTL_ADD, link.server, EPOLLIN);
	put_text(link.client, "x");
	ck_assert_int_eq(background_finish(&sleeper), link.server);
}
END_TEST

static void assert_level_follows(int set, struct link link)
{
	ck_assert_uint_eq(next_events(set, link.server, 0), 0);
	put_text(link.client, "x");
	ck_assert_uint_eq(next_events(set, link.server, WAIT_LIMIT_MS), EPOLLIN);
	expect_text(link.server, "x");
}

START_TEST(registrations_last_through_moves_and_returns)
{
	const struct link link = link_at(first_address());
	const int level = new_set_with(link.server, EPOLLIN);
	const int edge = new_set_with(link.server, EPOLLIN | EPOLLET);

	for (int round = 0; round < 3; round++) {
		assert_talk_by_rdma(link.client, link.server);
		assert_level_follows(level, link);
		assert_level_follows(edge, link);
		assert_ok(close(dup(link.client)));
		assert_level_follows(level, link);
		assert_level_follows(edge, link);
	}
}
END_TEST

START_TEST(a_return_loses_no_edge_and_rearms_no_one_shot)
{
	const struct link link = new_link();
	const int edge = new_set_with(link.server, EPOLLIN | EPOLLET);
	const int once = new_set_with(link.server, EPOLLIN | EPOLLONESHOT);

	put_text(link.client, "x");
	ck_assert_uint_eq(next_events(once, link.server, WAIT_LIMIT_MS), EPOLLIN);
	assert_ok(close(dup(link.server)));
	ck_assert_uint_eq(next_events(edge, link.server, WAIT_LIMIT_MS), EPOLLIN);
	ck_assert_uint_eq(next_events(once, link.server, 20), 0);
	watch(once, EPOLL_CTL_MOD, link.server, EPOLLIN | EPOLLONESHOT);
	ck_assert_uint_eq(next_events(once, link.server, WAIT_LIMIT_MS), EPOLLIN);
}
END_TEST

START_TEST(two_copies_of_a_socket_are_two_registrations)
{
	const struct link link = new_link();
	const int copy = dup(link.server);
	const int set = new_set_with(link.server, EPOLLIN);
	struct epoll_event events[4];

	watch(set, EPOLL_CTL_ADD, copy, EPOLLIN);
	send_and_await(link, "x");
	ck_assert_int_eq(epoll_wait(set, events, ARRAY_SIZE(events), WAIT_LIMIT_MS), 2);
	ck_assert_int_eq(events[0].data.u32 + events[1].data.u32, link.server + copy);
	watch(set, EPOLL_CTL_DEL, link.server, 0);
	ck_assert_uint_eq(next_events(set, copy, WAIT_LIMIT_MS), EPOLLIN);
}
END_TEST

START_TEST(a_registration_outlives_its_number)
{
	const struct link link = new_link();
	const int set = new_set_with(link.server, EPOLLIN);
	const int copy = dup(link.server);

	assert_ok(close(link.server));
	assert_talk(link.client, copy);
	for (int round = 0; round < 30; round++) {
		put_text(link.client, "x");
		ck_assert_uint_eq(next_events(set, link.server, WAIT_LIMIT_MS), EPOLLIN);
		expect_text(copy, "x");
		assert_talk(link.client, copy);
		usleep(1000);
	}
}
END_TEST

static int inherited_set;

static void answer_when_the_set_says(int fd)
{
	ck_assert_uint_eq(next_events(inherited_set, fd, WAIT_LIMIT_MS), EPOLLIN);
	expect_text(fd, "question");
	put_text(fd, "answer");
}

START_TEST(a_child_waits_on_its_parents_set)
{
	const struct link link = new_link();
	pid_t child;

	inherited_set = new_set_with(link.server, EPOLLIN);
	child = start_child(answer_when_the_set_says, link.server);
	put_text(link.client, "question");
	expect_text(link.client, "answer");
	await_success(child);
	assert_level_follows(inherited_set, link);
}
END_TEST

static int continue_soon(void *pid)
{
	usleep(600000);
	return kill(*(pid_t *)pid, SIGCONT);
}

static void ask_when_told(int fd, int control)
{
	expect_text(control, "ask");
	expect_text(fd, "welcome");
	put_text(fd, "question");
	expect_text(fd, "answer");
}

/* The peer is stopped for longer than a close would wait if no other process held the set. */
START_TEST(a_child_keeps_its_registration_when_the_parent_closes_on_a_stopped_peer)
{
	struct peer peer = start_peer(ask_when_told);
	struct background waker;
	pid_t child;

	inherited_set = new_set_with(peer.fd, EPOLLIN);
	signal_child(peer.pid, SIGSTOP);
	put_text(peer.fd, "welcome");
	child = start_child(answer_when_the_set_says, peer.fd);
	background_start(&waker, continue_soon, &peer.pid);
	assert_ok(close(peer.fd));
	assert_ok(background_finish(&waker));
	put_text(peer.control, "ask");
	await_success(child);
	await_success(peer.pid);
}
END_TEST

START_TEST(an_exclusive_registration_gets_its_events)
{
	const struct link link = new_link();

	assert_level_follows(new_set_with(link.server, EPOLLIN | EPOLLEXCLUSIVE), link);
}
END_TEST

START_TEST(a_busy_set_keeps_its_modes_and_time_outs)
{
	const bool is_edge = _i;
	struct link link;
	int set;

	use_long_polling();
	link = new_link();
	set = new_busy_set(link, is_edge ? EPOLLIN | EPOLLET : EPOLLIN);
	put_text(link.client, "y");
	ck_assert_uint_eq(next_events(set, link.server, WAIT_LIMIT_MS), EPOLLIN);
	ck_assert_uint_eq(next_events(set, link.server, 5), is_edge ? 0 : EPOLLIN);
	expect_text(link.server, "y");
	ck_assert_uint_eq(next_events(set, link.server, 5), 0);
	assert_ok(close(link.client));
	ck_assert_uint_eq(next_events(set, link.server, WAIT_LIMIT_MS), EPOLLIN);
	expect_end(link.server);
}
END_TEST

/* The thread that has polled the CQ does not come back to epoll_wait(). */
START_TEST(a_busy_set_still_wakes_an_outer_wait)
{
	struct link link;
	int set;

	use_long_polling();
	link = new_link();
	set = new_busy_set(link, EPOLLIN);
	put_text(link.client, "y");
	await_input(set);
	ck_assert_uint_eq(next_events(set, link.server, 0), EPOLLIN);
	expect_text(link.server, "y");
}
END_TEST

static void add_common_tests(TCase *tests)
{
	tcase_add_test(tests, a_level_lasts_and_an_edge_comes_once);
	tcase_add_test(tests, room_to_send_is_an_edge);
	tcase_add_test(tests, one_shot_waits_to_be_rearmed);
	tcase_add_test(tests, mistakes_get_the_kernels_errors);
	tcase_add_test(tests, deleting_or_closing_ends_the_events);
	tcase_add_test(tests, sockets_and_pipes_take_turns);
	tcase_add_test(tests, a_set_can_be_copied_polled_and_nested);
	tcase_add_test(tests, a_copy_of_an_empty_set_is_the_same_set);
	tcase_add_test(tests, a_listener_may_be_added_before_it_listens);
	tcase_add_test(tests, a_socket_may_be_added_before_it_connects);
	tcase_add_test(tests, a_sleeping_wait_hears_of_its_first_socket);
}

static void add_direct_tests(TCase *tests)
{
	use_direct_connections(tests);
	add_common_tests(tests);
}

static void add_moved_tests(TCase *tests)
{
	use_moved_connections(tests);
	add_common_tests(tests);
	tcase_add_test(tests, registrations_last_through_moves_and_returns);
	tcase_add_test(tests, a_return_loses_no_edge_and_rearms_no_one_shot);
	tcase_add_test(tests, two_copies_of_a_socket_are_two_registrations);
	tcase_add_test(tests, a_registration_outlives_its_number);
	tcase_add_test(tests, a_child_waits_on_its_parents_set);
	tcase_add_test(tests,
		       a_child_keeps_its_registration_when_the_parent_closes_on_a_stopped_peer);
	tcase_add_test(tests, an_exclusive_registration_gets_its_events);
	tcase_add_loop_test(tests, a_busy_set_keeps_its_modes_and_time_outs, 0, 2);
	tcase_add_test(tests, a_busy_set_still_wakes_an_outer_wait);
}

const struct test_suite direct_epoll_suite = { "direct_epoll", FABRIC_DEVICES, add_direct_tests,
					       true };
const struct test_suite epoll_suite = { "epoll", FABRIC_DEVICES, add_moved_tests, true };
