// SPDX-License-Identifier: BSD-2-Clause
/* poll(), select(), epoll_wait() and their kin. */
#include <sys/resource.h>
#include <sys/select.h>

#include "sockets.h"
#include "suites.h"

static volatile sig_atomic_t signals_caught;

static void count_signal(int number)
{
	(void)number;
	signals_caught++;
}

static int write_late(void *fd)
{
	usleep(20000);
	return (int)write(*(int *)fd, "x", 1);
}

START_TEST(each_wait_times_out_and_wakes)
{
	struct link link = new_link();

	for (int i = 0; i < WAITERS; i++) {
		struct background writer;

		ck_assert_int_eq(waiters[i](link.listener, POLLIN, 0, NULL), 0);
		ck_assert_int_eq(waiters[i](link.server, POLLIN, 5, NULL), 0);
		ck_assert_int_eq(waiters[i](link.client, POLLOUT, 0, NULL), 1);
		background_start(&writer, write_late, &link.client);
		ck_assert_int_eq(waiters[i](link.server, POLLIN, WAIT_LIMIT_MS, NULL), 1);
		ck_assert_int_eq(background_finish(&writer), 1);
		expect_text(link.server, "x");
	}
	new_client(name_of(link.listener));
	for (int i = 0; i < WAITERS; i++)
		ck_assert_int_eq(waiters[i](link.listener, POLLIN, WAIT_LIMIT_MS, NULL), 1);
}
END_TEST

START_TEST(a_mask_holds_only_during_the_wait)
{
	const struct link link = new_link();
	sigset_t blocked;
	sigset_t open;
	sigset_t after;

	signal(SIGUSR1, count_signal);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	assert_ok(pthread_sigmask(SIG_BLOCK, &blocked, &open));
	for (int i = FIRST_WAITER_WITH_MASK; i < WAITERS; i++) {
		signals_caught = 0;
		assert_ok(raise(SIGUSR1));
		ck_assert_int_eq(waiters[i](link.server, POLLIN, 5, &blocked), 0);
		ck_assert_int_eq(signals_caught, 0);
		assert_fails(waiters[i](link.server, POLLIN, WAIT_LIMIT_MS, &open), EINTR);
		ck_assert_int_eq(signals_caught, 1);
		assert_ok(pthread_sigmask(SIG_BLOCK, NULL, &after));
		ck_assert(sigismember(&after, SIGUSR1) && !sigismember(&after, SIGUSR2));
	}
}
END_TEST

START_TEST(sockets_and_other_descriptors_share_a_wait)
{
	const struct link link = new_link();
	/* More than the preload keeps on its stack. */
	struct pollfd requests[40];
	fd_set readable;
	int ends[2];

	assert_ok(pipe(ends));
	put_text(ends[1], "x");
	put_text(link.client, "x");
	await_input(link.server);
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		requests[i] = (struct pollfd){ i % 2 ? link.client : -1, POLLIN, POLLERR };
	requests[0].fd = ends[0];
	requests[1].fd = 900;
	requests[39].fd = link.server;
	ck_assert_int_eq(poll(requests, ARRAY_SIZE(requests), -1), 3);
	ck_assert_int_eq(requests[0].revents, POLLIN);
	ck_assert_int_eq(requests[1].revents, POLLNVAL);
	ck_assert_int_eq(requests[2].revents | requests[3].revents, 0);
	ck_assert_int_eq(requests[39].revents, POLLIN);
	ck_assert_int_eq(requests[39].fd, link.server);

	FD_ZERO(&readable);
	FD_SET(ends[0], &readable);
	FD_SET(link.client, &readable);
	FD_SET(link.server, &readable);
	ck_assert_int_eq(select(FD_SETSIZE, &readable, NULL, NULL, NULL), 2);
	ck_assert(FD_ISSET(ends[0], &readable) && FD_ISSET(link.server, &readable));
	ck_assert(!FD_ISSET(link.client, &readable));
}
END_TEST

START_TEST(each_wait_sees_a_connect_succeed)
{
	const int listener = new_listener(first_address());

	for (int i = 0; i < WAITERS; i++) {
		const int client = new_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK);

		assert_fails(start_connect(client, name_of(listener)), EINPROGRESS);
		ck_assert_int_eq(waiters[i](client, POLLOUT, WAIT_LIMIT_MS, NULL), 1);
		ck_assert_int_eq(get_option(client, SOL_SOCKET, SO_ERROR), 0);
		assert_ok(start_connect(client, name_of(listener)));
		assert_fails(start_connect(client, name_of(listener)), EISCONN);
		assert_talk_by_rdma(client, accept_next(listener));
	}
}
END_TEST

struct sleeper {
	waiter *wait;
	int fd;
};

static int sleep_until_readable(void *argument)
{
	const struct sleeper *sleeper = argument;

	return sleeper->wait(sleeper->fd, POLLIN, WAIT_LIMIT_MS, NULL);
}

START_TEST(a_sleeping_wait_follows_a_move_and_a_return)
{
	struct link link = link_at(first_address());
	struct sleeper sleeper = { waiters[_i], link.server };
	struct background job;
	int64_t before;

	do {
		before = tcp_bytes(link.server);
		background_start(&job, sleep_until_readable, &sleeper);
		ck_assert_int_eq(write_late(&link.client), 1);
		ck_assert_int_eq(background_finish(&job), 1);
		expect_text(link.server, "x");
		put_text(link.server, "y");
		expect_text(link.client, "y");
	} while (tcp_bytes(link.server) != before && !checks_expectations());

	background_start(&job, sleep_until_readable, &sleeper);
	usleep(20000);
	assert_ok(close(dup(link.client)));
	usleep(20000);
	ck_assert(!job.returned);
	put_text(link.client, "x");
	ck_assert_int_eq(background_finish(&job), 1);
	expect_text(link.server, "x");
}
END_TEST

static long count_sleeps(void)
{
	struct rusage usage;

	assert_ok(getrusage(RUSAGE_THREAD, &usage));
	return usage.ru_nvcsw;
}

/* The time-out lies between a usual poll and a busy thread's, which is 8 times as long. */
START_TEST(waits_that_time_out_do_not_make_a_thread_busy)
{
	const int waits = 40;
	struct link link;
	int slept = 0;

	set_polling_time("4000");
	link = new_link();
	for (int i = 0; i < waits; i++) {
		const long before = count_sleeps();

		ck_assert_int_eq(poll(&(struct pollfd){ link.server, POLLIN, 0 }, 1, 30), 0);
		slept += count_sleeps() != before;
	}
	ck_assert_int_ge(slept, waits / 2);
}
END_TEST

static void add_common_tests(TCase *tests)
{
	tcase_add_test(tests, each_wait_times_out_and_wakes);
	tcase_add_test(tests, a_mask_holds_only_during_the_wait);
	tcase_add_test(tests, sockets_and_other_descriptors_share_a_wait);
	tcase_add_test(tests, each_wait_sees_a_connect_succeed);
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
	tcase_add_loop_test(tests, a_sleeping_wait_follows_a_move_and_a_return, 0, WAITERS);
	tcase_add_test(tests, waits_that_time_out_do_not_make_a_thread_busy);
}

const struct test_suite direct_waits_suite = { "direct_waits", FABRIC_DEVICES, add_direct_tests,
					       true };
const struct test_suite waits_suite = { "waits", FABRIC_DEVICES, add_moved_tests, true };
