// SPDX-License-Identifier: BSD-2-Clause
/* A signal that comes while a blocked call is awake, for bytes that do not end the call. */
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"

enum {
	WANTED = 1000
};

static struct ends ends;
static struct background waiter;
static atomic_bool raises;

static void raise_in_waiter(void)
{
	if (gettid() == waiter.task && atomic_exchange(&raises, false))
		raise(SIGUSR1);
}

static int receive_all(void *unused)
{
	(void)unused;
	return (int)rrecv(ends.server, (char[WANTED]){ 0 }, WANTED, MSG_WAITALL);
}

static int poll_server(void *unused)
{
	(void)unused;
	return rpoll(&(struct pollfd){ ends.server, POLLIN, 0 }, 1, -1);
}

static int wait_on_set(void *set)
{
	return repoll_wait(*(int *)set, &(struct epoll_event){ 0 }, 1, -1);
}

static bool blocks_signal(void)
{
	sigset_t blocked;

	return !pthread_sigmask(SIG_BLOCK, NULL, &blocked) && sigismember(&blocked, SIGUSR1);
}

static int (*wait_call)(void *argument);

static int wait_and_check_mask(void *argument)
{
	const int ret = wait_call(argument);
	const int error = errno;

	require(!blocks_signal(), "the call has left its signals blocked");
	errno = error;
	return ret;
}

static int interrupt_while_awake(int (*call)(void *), void *argument, long system_call)
{
	const struct sigaction action = { .sa_handler = ignore_signal, .sa_flags = SA_RESTART };

	assert_ok(sigaction(SIGUSR1, &action, NULL));
	run_at_each_poll(raise_in_waiter);
	send_pattern(ends.client, 0, 1, 1);
	wait_call = call;
	background_start(&waiter, wait_and_check_mask, argument);
	background_await_sleep(&waiter, system_call);
	raises = true;
	for (int sent = 1; raises; sent++) {
		require(sent < WANTED - 1, "the call never polls");
		send_pattern(ends.client, (uint64_t)sent, 1, 1);
		usleep(50 * 1000);
	}
	return background_finish(&waiter);
}

START_TEST(a_signal_ends_a_transfer_that_is_awake)
{
	ends = open_ends();
	ck_assert_int_gt(interrupt_while_awake(receive_all, NULL, SYS_ppoll), 0);
	ck_assert_int_lt(waiter.result, WANTED);
	close_ends(ends);
}
END_TEST

START_TEST(a_signal_ends_a_poll_that_is_awake)
{
	ends = open_ends();
	set_number(ends.server, SOL_SOCKET, SO_RCVLOWAT, WANTED);
	assert_fails(interrupt_while_awake(poll_server, NULL, SYS_ppoll), EINTR);
	close_ends(ends);
}
END_TEST

START_TEST(a_signal_ends_an_epoll_wait_that_is_awake)
{
	int set = repoll_create(0);

	ends = open_ends();
	set_number(ends.server, SOL_SOCKET, SO_RCVLOWAT, WANTED);
	assert_ok(repoll_ctl(set, EPOLL_CTL_ADD, ends.server,
			     &(struct epoll_event){ .events = EPOLLIN }));
	assert_fails(interrupt_while_awake(wait_on_set, &set, SYS_epoll_pwait), EINTR);
	assert_ok(rclose(set));
	close_ends(ends);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, a_signal_ends_a_transfer_that_is_awake);
	tcase_add_test(tests, a_signal_ends_a_poll_that_is_awake);
	tcase_add_test(tests, a_signal_ends_an_epoll_wait_that_is_awake);
}

const struct test_suite signals_suite = { "signals", FABRIC_DEVICES, add_tests, true };
