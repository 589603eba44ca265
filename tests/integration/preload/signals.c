// SPDX-License-Identifier: BSD-2-Clause
/* A signal handler uses the very sockets that the interrupted code is using. */
#include <limits.h>
#include <setjmp.h>
#include <sys/ioctl.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "sockets.h"
#include "suites.h"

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
	/* This returns a moved connection to TCP, so it needs time to move again. */
	if (uses_direct_connections() || (byte != 1 && interruptions % 50 == 25))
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
	if (uses_direct_connections())
		unsetenv("RDMACM_LOG");
	/* A handler that cuts into TCP's first bytes may keep it on TCP, so those go first. */
	setenv("RDMACM_PRELOAD_AFTER_BYTES", "65536", 1);
	shared = link_at(first_address());
	put_pattern(shared.client, 0, 128);
	expect_pattern(shared.server, 0, 128);
	put_pattern(shared.server, 0, 128);
	expect_pattern(shared.client, 0, 128);
	assert_talk_by_rdma(shared.client, shared.server);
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

START_TEST(a_signal_ends_a_wait_for_all_that_has_got_some)
{
	char bytes[10];

	open_shared();
	put_text(shared.client, "x");
	await_input(shared.server);
	start_timer(tick, SA_RESTART);
	ck_assert_int_eq(recv(shared.server, bytes, sizeof(bytes), MSG_WAITALL), 1);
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

static volatile sig_atomic_t is_closed;

static void close_server(int number)
{
	const int error = errno;

	(void)number;
	note(close(shared.server));
	is_closed = true;
	errno = error;
}

START_TEST(a_handler_closes_the_socket_that_is_being_read)
{
	char byte;

	open_shared();
	assert_ok(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = close_server }, NULL));
	for (int round = 0; round < 12; round++) {
		is_closed = false;
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 50 + 7 * round },
			  NULL);
		while (!is_closed)
			require(recv(shared.server, &byte, 1, MSG_DONTWAIT) < 0,
				"recv has not failed");
		expect_end(shared.client);
		assert_ok(close(shared.client));
		shared = join(new_socket(AF_INET, SOCK_STREAM), shared.listener);
		assert_talk_by_rdma(shared.client, shared.server);
	}
	ck_assert_int_eq(faults, 0);
}
END_TEST

static sigjmp_buf before_read;

static void jump_back(int number)
{
	siglongjmp(before_read, number);
}

static __attribute__((noinline)) bool jumps_out_of_read(void)
{
	char byte;

	if (sigsetjmp(before_read, true))
		return true;
	start_timer(jump_back, 0);
	note(read(shared.server, &byte, 1));
	return false;
}

START_TEST(a_handler_jumps_out_of_a_blocked_read)
{
	open_shared();
	ck_assert(jumps_out_of_read());
	ck_assert(jumps_out_of_read());
	assert_talk_by_rdma(shared.client, shared.server);
	assert_ok(close(shared.server));
	expect_end(shared.client);
}
END_TEST

static void count_interruption(int number)
{
	(void)number;
	interruptions++;
}

START_TEST(writing_after_shutdown_raises_sigpipe)
{
	struct iovec piece = { "x", 1 };

	open_shared();
	signal(SIGPIPE, count_interruption);
	assert_ok(shutdown(shared.client, SHUT_WR));
	assert_fails((int)send(shared.client, "x", 1, MSG_NOSIGNAL), EPIPE);
	ck_assert_int_eq(interruptions, 0);
	assert_fails((int)write(shared.client, "x", 1), EPIPE);
	assert_fails((int)writev(shared.client, &piece, 1), EPIPE);
	assert_fails((int)send(shared.client, "x", 1, 0), EPIPE);
	ck_assert_int_eq(interruptions, 3);
}
END_TEST

START_TEST(writing_to_a_closed_peer_raises_sigpipe)
{
	open_shared();
	signal(SIGPIPE, count_interruption);
	assert_ok(close(shared.server));
	expect_end(shared.client);
	/* The first writes succeed, until the peer's reset has come back. */
	for (int waited_ms = 0; write(shared.client, "x", 1) == 1 || errno == ECONNRESET;) {
		require(waited_ms++ < WAIT_LIMIT_MS, "writes go on succeeding");
		usleep(1000);
	}
	require(errno == EPIPE, "write: %m");
	ck_assert_int_eq(interruptions, 1);
}
END_TEST

/* Calls then poll for long enough that the timer's only signal comes before they sleep. */
static void open_with_long_polling(void)
{
	use_long_polling();
	shared = new_link();
}

static void interrupt_soon(int flags)
{
	const struct sigaction action = { .sa_handler = count_interruption, .sa_flags = flags };

	assert_ok(sigaction(SIGALRM, &action, NULL));
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 150000 }, NULL);
}

START_TEST(a_signal_interrupts_a_call_that_is_still_polling)
{
	const struct timeval limit = { .tv_sec = WAIT_LIMIT_MS / 1000 };
	char byte;

	open_with_long_polling();
	interrupt_soon(0);
	assert_fails((int)read(shared.server, &byte, 1), EINTR);
	for (int i = 0; i < WAITERS; i++) {
		interrupt_soon(SA_RESTART);
		assert_fails(waiters[i](shared.server, POLLIN, WAIT_LIMIT_MS, NULL), EINTR);
	}
	assert_ok(setsockopt(shared.server, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)));
	interrupt_soon(SA_RESTART);
	assert_fails((int)read(shared.server, &byte, 1), EINTR);
}
END_TEST

START_TEST(a_signal_interrupts_a_busy_epoll_wait)
{
	struct epoll_event event;
	int set;

	open_with_long_polling();
	set = new_busy_set(shared, EPOLLIN);
	interrupt_soon(SA_RESTART);
	assert_fails(epoll_wait(set, &event, 1, WAIT_LIMIT_MS), EINTR);
}
END_TEST

static void answer_after_polling(int number)
{
	(void)number;
	if (interruptions++)
		faults += write(shared.client, "x", 1) != 1;
	else
		alarm(1);
}

START_TEST(a_restarting_or_earlier_signal_does_not_interrupt_a_polling_call)
{
	char byte;

	open_with_long_polling();
	assert_ok(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = ignore_signal }, NULL));
	raise(SIGUSR1);
	ck_assert_int_eq(poll(&(struct pollfd){ shared.server, POLLIN, 0 }, 1, 400), 0);
	raise(SIGUSR1);
	signal(SIGALRM, answer_after_polling);
	setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 150000 }, NULL);
	ck_assert_int_eq(read(shared.server, &byte, 1), 1);
}
END_TEST

static void note_value(int number, siginfo_t *info, void *context)
{
	interruptions = number == SIGUSR1 && context ? info->si_value.sival_int : -1;
}

START_TEST(the_program_sees_its_own_handlers)
{
	struct sigaction action = { .sa_sigaction = note_value, .sa_flags = SA_SIGINFO };
	struct sigaction old;

	ck_assert(signal(SIGUSR1, ignore_signal) == SIG_DFL);
	ck_assert(sysv_signal(SIGUSR1, count_interruption) == ignore_signal);
	assert_ok(sigaction(SIGUSR1, &action, &old));
	ck_assert(old.sa_handler == count_interruption && !(old.sa_flags & SA_SIGINFO));
	assert_ok(sigqueue(getpid(), SIGUSR1, (union sigval){ .sival_int = 42 }));
	ck_assert_int_eq(interruptions, 42);
	assert_ok(sigaction(SIGUSR1, &old, &action));
	ck_assert(action.sa_sigaction == note_value && action.sa_flags & SA_SIGINFO);
	raise(SIGUSR1);
	ck_assert_int_eq(interruptions, 43);
	/* sysv_signal() has asked for SA_RESETHAND. */
	ck_assert(signal(SIGUSR1, SIG_IGN) == SIG_DFL);
	assert_fails(sigaction(SIGKILL, &old, NULL), EINVAL);
	assert_fails(sigaction(NSIG, &old, NULL), EINVAL);
	ck_assert(signal(-1, ignore_signal) == SIG_ERR);
}
END_TEST

START_TEST(a_connection_moves_after_a_jump_out_of_a_handler)
{
	signal(SIGUSR1, jump_back);
	if (!sigsetjmp(before_read, true))
		raise(SIGUSR1);
	shared = new_link();
}
END_TEST

static void add_common_tests(TCase *tests)
{
	tcase_add_test(tests, a_handler_interrupts_the_same_calls);
	tcase_add_test(tests, a_handler_interrupts_a_blocked_send);
	tcase_add_test(tests, a_blocked_read_restarts_only_if_asked);
	tcase_add_test(tests, a_signal_ends_a_wait_for_all_that_has_got_some);
	tcase_add_test(tests, a_signal_interrupts_a_call_that_is_still_polling);
	tcase_add_test(tests, a_signal_interrupts_a_busy_epoll_wait);
	tcase_add_test(tests, a_restarting_or_earlier_signal_does_not_interrupt_a_polling_call);
	tcase_add_test(tests, a_handler_ends_a_blocked_read);
	tcase_add_test(tests, a_handler_jumps_out_of_a_blocked_read);
	tcase_add_test(tests, a_handler_closes_the_socket_that_is_being_read);
	tcase_add_test(tests, writing_after_shutdown_raises_sigpipe);
	tcase_add_test(tests, writing_to_a_closed_peer_raises_sigpipe);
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

	tcase_add_test(tests, a_connection_moves_after_a_jump_out_of_a_handler);
	tcase_add_test(tests, the_program_sees_its_own_handlers);
}

const struct test_suite direct_signals_suite = { "direct_signals", FABRIC_DEVICES, add_direct_tests,
						 true };
const struct test_suite signals_suite = { "signals", FABRIC_DEVICES, add_moved_tests, true };
