// SPDX-License-Identifier: BSD-2-Clause
/* A signal handler uses the very sockets that the interrupted code is using. */
#include <sys/ioctl.h>
#include <sys/time.h>

#include "sockets.h"

enum {
	INTERRUPTIONS = 150,
	LONG_SEND = 400000,
};

static struct link shared;
static int set;
static atomic_int interruptions;
static atomic_int faults;
/* The sums of the bytes' values. */
static atomic_long sent;
static atomic_long received;

/* One shot at a time, so that slow handlers cannot starve the code that they interrupt. */
static void arm_timer(void)
{
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1000 }, NULL);
}

static void start_timer(void (*handler)(int number), int flags)
{
	const struct sigaction action = { .sa_handler = handler, .sa_flags = flags };

	assert_ok(sigaction(SIGALRM, &action, NULL));
	arm_timer();
}

static ssize_t note(ssize_t result)
{
	faults += result < 0 && errno != EAGAIN && errno != EINTR;
	return result;
}

static void take_some(int flags)
{
	uint8_t bytes[4096];
	const ssize_t got = note(recv(shared.server, bytes, sizeof(bytes), flags));
	long sum = 0;

	for (ssize_t i = 0; i < got; i++)
		sum += bytes[i];
	received += sum;
}

static void use_sockets(uint8_t byte)
{
	struct epoll_event event;
	int number;

	if (note(send(shared.client, &byte, 1, MSG_DONTWAIT)) == 1)
		sent += byte;
	note(poll(&(struct pollfd){ shared.server, POLLIN, 0 }, 1, 0));
	note(epoll_wait(set, &event, 1, 0));
	note(ioctl(shared.server, FIONREAD, &number));
	note(getsockopt(shared.client, SOL_SOCKET, SO_ERROR, &number, &(socklen_t){ sizeof(int) }));
	note(close(dup(shared.client)));
	take_some(MSG_DONTWAIT);
}

static void interrupt(int number)
{
	const int error = errno;

	(void)number;
	use_sockets(101);
	if (++interruptions < INTERRUPTIONS)
		arm_timer();
	errno = error;
}

static void assert_all_arrives(void)
{
	interruptions = INTERRUPTIONS;
	signal(SIGALRM, SIG_IGN);
	while (received < sent) {
		await_input(shared.server);
		take_some(MSG_DONTWAIT);
	}
	ck_assert_int_eq(received, sent);
	ck_assert_int_eq(faults, 0);
	assert_talk_by_rdma(shared.client, shared.server);
}

static void open_shared(void)
{
	unsetenv("RDMACM_LOG");
	shared = new_link();
	set = new_set_with(shared.server, EPOLLIN);
}

START_TEST(a_handler_interrupts_the_same_calls)
{
	open_shared();
	start_timer(interrupt, SA_RESTART);
	while (interruptions < INTERRUPTIONS)
		use_sockets(1);
	assert_all_arrives();
}
END_TEST

/* Nobody but the handler reads, so the send depends on it. */
START_TEST(a_handler_interrupts_a_blocked_send)
{
	static uint8_t ones[LONG_SEND];

	memset(ones, 1, sizeof(ones));
	open_shared();
	interruptions = -1000000;
	start_timer(interrupt, SA_RESTART);
	for (ssize_t left = LONG_SEND; left;) {
		const ssize_t done = write(shared.client, ones, (size_t)left);

		require(done > 0, "write gave %zd: %s", done, strerror(errno));
		left -= done;
		sent += done;
	}
	assert_all_arrives();
}
END_TEST

static void tick(int number)
{
	(void)number;
	arm_timer();
}

static void send_at_last(int number)
{
	if (++interruptions < 20)
		tick(number);
	else
		note(write(shared.client, "x", 1));
}

START_TEST(a_blocked_read_restarts_only_if_asked)
{
	char byte;

	open_shared();
	start_timer(send_at_last, SA_RESTART);
	ck_assert_int_eq(read(shared.server, &byte, 1), 1);
	start_timer(tick, 0);
	assert_fails((int)read(shared.server, &byte, 1), EINTR);
	assert_fails(accept(shared.listener, NULL, NULL), EINTR);
	signal(SIGALRM, SIG_IGN);
}
END_TEST

static void shut_down(int number)
{
	(void)number;
	note(shutdown(shared.server, SHUT_RDWR));
}

START_TEST(a_handler_ends_a_blocked_read)
{
	char byte;

	open_shared();
	start_timer(shut_down, SA_RESTART);
	ck_assert_int_eq(read(shared.server, &byte, 1), 0);
	expect_end(shared.client);
}
END_TEST

static void add_tests(TCase *tests)
{
	use_fresh_settings(tests);
	tcase_add_test(tests, a_handler_interrupts_the_same_calls);
	tcase_add_test(tests, a_handler_interrupts_a_blocked_send);
	tcase_add_test(tests, a_blocked_read_restarts_only_if_asked);
	tcase_add_test(tests, a_handler_ends_a_blocked_read);
}

const struct test_suite signals_suite = { "signals", FABRIC_DEVICES, add_tests, true };
