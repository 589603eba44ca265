// SPDX-License-Identifier: BSD-2-Clause
/* Waits that really sleep: what they report, and the calls that they make. */
#undef _FORTIFY_SOURCE /* fortification would define poll() and ppoll() too */
#include <dlfcn.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

enum {
	/* More sockets than rpoll() checks one by one. */
	COUNT = 12
};

struct calls {
	int polls; /* calls of poll() and ppoll() */
	const struct pollfd *requests;
	nfds_t descriptors;
	int epoll_waits;
	int epoll_controls;
};

static _Thread_local struct calls calls;
static struct ends all[COUNT];
static struct pollfd requests[COUNT];

static void note_poll(const struct pollfd *fds, nfds_t count)
{
	calls.polls++;
	calls.requests = fds;
	calls.descriptors += count;
}

int poll(struct pollfd *fds, nfds_t nfds, int timeout)
{
	const int ret = NEXT(poll)(fds, nfds, timeout);

	note_poll(fds, nfds);
	return ret;
}

int ppoll(struct pollfd *fds, nfds_t nfds, const struct timespec *timeout, const sigset_t *ss)
{
	const int ret = NEXT(ppoll)(fds, nfds, timeout, ss);

	note_poll(fds, nfds);
	return ret;
}

int epoll_wait(int epfd, struct epoll_event *events, int maxevents, int timeout)
{
	calls.epoll_waits++;
	return NEXT(epoll_wait)(epfd, events, maxevents, timeout);
}

int epoll_pwait(int epfd, struct epoll_event *events, int maxevents, int timeout,
		const sigset_t *ss)
{
	calls.epoll_waits++;
	return NEXT(epoll_pwait)(epfd, events, maxevents, timeout, ss);
}

int epoll_ctl(int epfd, int op, int fd, struct epoll_event *event)
{
	calls.epoll_controls++;
	return NEXT(epoll_ctl)(epfd, op, fd, event);
}

static void open_all(void)
{
	const int listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));

	for (int i = 0; i < COUNT; i++) {
		all[i] = connect_ends(open_socket(AF_INET, SOCK_STREAM), listener);
		requests[i] = (struct pollfd){ all[i].server, POLLIN, 0 };
		/* After this, nothing that is left from connecting can cause a wake-up. */
		send_pattern(all[i].client, 0, 1, 1);
		expect_pattern(all[i].server, 0, 1);
	}
	assert_ok(rclose(listener));
}

static void close_all(void)
{
	for (int i = 0; i < COUNT; i++)
		close_ends(all[i]);
}

/* The test's own thread sleeps, since what it keeps from earlier waits matters. */
struct waker {
	struct background sleeper;
	long system_call;
	void (*meanwhile)(void);
	int sender;
};

static int wake_sleeper(void *argument)
{
	struct waker *waker = argument;

	background_await_sleep(&waker->sleeper, waker->system_call);
	if (waker->meanwhile)
		waker->meanwhile();
	send_pattern(waker->sender, 0, 1, 1);
	return 0;
}

/* Once the wait sleeps, `meanwhile` runs and a byte arrives on the connection `which`. */
static int rpoll_until_byte(int which, void (*meanwhile)(void))
{
	struct waker waker = { { .task = gettid() }, SYS_ppoll, meanwhile, all[which].client };
	struct background job;
	int ready;

	background_start(&job, wake_sleeper, &waker);
	calls = (struct calls){ 0 };
	ready = rpoll(requests, COUNT, WAIT_LIMIT_MS);
	background_finish(&job);
	return ready;
}

static void expect_only(int place, int which)
{
	for (int i = 0; i < COUNT; i++)
		ck_assert_int_eq(requests[i].revents, i == place ? POLLIN : 0);
	expect_pattern(all[which].server, 0, 1);
}

START_TEST(a_wake_up_reports_the_present_place_of_its_socket)
{
	open_all();
	ck_assert_int_eq(rpoll_until_byte(2, NULL), 1);
	expect_only(2, 2);
	for (int i = 0; i < COUNT; i++)
		requests[i].fd = all[COUNT - 1 - i].server;
	ck_assert_int_eq(rpoll_until_byte(2, NULL), 1);
	expect_only(COUNT - 3, 2);
	close_all();
}
END_TEST

START_TEST(a_wake_up_answers_each_request_for_its_socket)
{
	open_all();
	requests[0] = (struct pollfd){ all[2].server, POLLRDNORM, 0 };
	requests[COUNT - 1] = (struct pollfd){ all[2].server, POLLPRI, 0 };
	/* The socket is new to the thread the first time, and known the second. */
	for (int round = 0; round < 2; round++) {
		ck_assert_int_eq(rpoll_until_byte(2, NULL), 2);
		ck_assert_int_eq(requests[0].revents, POLLRDNORM);
		requests[0].revents = 0;
		expect_only(2, 2);
	}
	close_all();
}
END_TEST

static void send_on_the_first(void)
{
	send_pattern(all[0].client, 0, 1, 1);
	ck_assert_int_eq(await_events(all[0].server, POLLIN), POLLIN);
}

START_TEST(a_wake_up_ignores_a_socket_of_an_earlier_wait)
{
	open_all();
	ck_assert_int_eq(rpoll(requests, COUNT, 0), 0);
	requests[0].fd = -1;
	ck_assert_int_eq(rpoll_until_byte(2, send_on_the_first), 1);
	expect_only(2, 2);
	expect_pattern(all[0].server, 0, 1);
	close_all();
}
END_TEST

/* Lower numbers may come free at any moment, as the old socket is wound up. */
static void replace_the_first(void)
{
	const int number = all[0].server;
	int fd;

	assert_ok(rclose(number));
	while ((fd = open_socket(AF_INET, SOCK_STREAM)) < number) {
		assert_ok(rclose(fd));
		ck_assert_int_ge(dup(STDIN_FILENO), 0);
	}
	all[0].server = fd;
}

START_TEST(a_wake_up_sees_a_socket_that_was_replaced_meanwhile)
{
	int ready;

	/* A thread of the library's or of the simulator's may take the number first. */
	for (int tries = 1;; tries++) {
		open_all();
		ready = rpoll_until_byte(2, replace_the_first);
		if (all[0].server == requests[0].fd)
			break;
		ck_assert_int_lt(tries, 10);
		close_all();
	}
	ck_assert_int_eq(ready, 2);
	ck_assert_int_eq(requests[0].revents, POLLHUP);
	ck_assert_int_eq(requests[2].revents, POLLIN);
	close_all();
}
END_TEST

static void mark_the_first(void)
{
	requests[0].revents = POLLPRI;
}

START_TEST(a_wake_up_from_rpoll_takes_two_waits_and_visits_no_idle_request)
{
	open_all();
	ck_assert_int_eq(rpoll(requests, COUNT, 0), 0);
	ck_assert_int_eq(rpoll_until_byte(2, mark_the_first), 2);
	ck_assert_int_eq(requests[0].revents, POLLPRI);
	ck_assert_int_eq(calls.polls, 1);
	ck_assert_int_eq(calls.descriptors, 1);
	ck_assert_int_eq(calls.epoll_waits, 1);
	ck_assert_int_eq(calls.epoll_controls, 0);
	close_all();
}
END_TEST

START_TEST(a_wake_up_from_repoll_takes_two_waits)
{
	struct waker waker = { { .task = gettid() }, SYS_epoll_pwait, NULL, -1 };
	const int set = repoll_create(0);
	struct epoll_event event;
	struct background job;

	open_all();
	for (int i = 0; i < COUNT; i++)
		assert_ok(repoll_ctl(set, EPOLL_CTL_ADD, all[i].server,
				     &(struct epoll_event){ EPOLLIN, { .u64 = i } }));
	ck_assert_int_eq(repoll_wait(set, &event, 1, 0), 0);
	waker.sender = all[2].client;
	background_start(&job, wake_sleeper, &waker);
	calls = (struct calls){ 0 };
	ck_assert_int_eq(repoll_wait(set, &event, 1, WAIT_LIMIT_MS), 1);
	background_finish(&job);
	ck_assert_int_eq(event.data.u64, 2);
	ck_assert_int_eq(calls.epoll_waits, 2);
	ck_assert_int_eq(calls.polls + calls.epoll_controls, 0);
	assert_ok(rclose(set));
	close_all();
}
END_TEST

START_TEST(ordinary_descriptors_go_straight_to_poll)
{
	const int below = eventfd(0, 0);
	const int rsock = open_socket(AF_INET, SOCK_STREAM);
	const int above = eventfd(1, 0);
	struct pollfd fds[] = { { below, POLLIN, 0 }, { -1, POLLIN, 0 }, { above, POLLIN, 0 } };

	calls = (struct calls){ 0 };
	ck_assert_int_eq(rpoll(fds, ARRAY_SIZE(fds), -1), 1);
	ck_assert_int_eq(fds[2].revents, POLLIN);
	ck_assert_int_eq(calls.polls, 1);
	ck_assert_ptr_eq(calls.requests, fds);
	assert_ok(rclose(rsock));
	close(below);
	close(above);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_wake_up_reports_the_present_place_of_its_socket);
	tcase_add_test(tests, a_wake_up_answers_each_request_for_its_socket);
	tcase_add_test(tests, a_wake_up_ignores_a_socket_of_an_earlier_wait);
	tcase_add_test(tests, a_wake_up_sees_a_socket_that_was_replaced_meanwhile);
	tcase_add_test(tests, a_wake_up_from_rpoll_takes_two_waits_and_visits_no_idle_request);
	tcase_add_test(tests, a_wake_up_from_repoll_takes_two_waits);
	tcase_add_test(tests, ordinary_descriptors_go_straight_to_poll);
}

const struct test_suite waits_suite = { "waits", FABRIC_DEVICES, add_tests, true };
