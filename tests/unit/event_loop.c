// SPDX-License-Identifier: BSD-2-Clause
#include "common/event_loop.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/macros.h"
#include "unit.h"

static struct timer timers[9000];
static atomic_int settings;
static sem_t expired;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int timerfd_settime(int fd, int flags, const struct itimerspec *setting, struct itimerspec *old)
{
	settings++;
#ifdef SYS_timerfd_settime64
	if (sizeof(time_t) > sizeof(long))
		return (int)syscall(SYS_timerfd_settime64, fd, flags, setting, old);
#endif
	return (int)syscall(SYS_timerfd_settime, fd, flags, setting, old);
}

static void note_expiry(struct timer *timer)
{
	(void)timer;
	sem_post(&expired);
}

static void set_up(void)
{
	sem_init(&expired, 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(timers); i++)
		timers[i].expired = note_expiry;
	ck_assert_int_eq(event_loop_get(), 0);
}

START_TEST(only_a_timer_that_comes_first_costs_a_system_call)
{
	const int64_t soon = clock_ns_after(1000 * NS_PER_S);

	set_up();
	for (size_t i = 0; i < ARRAY_SIZE(timers); i++) {
		event_loop_set_timer(&timers[0], soon + (int64_t)i);
		event_loop_set_timer(&timers[i], 2 * soon);
		event_loop_set_timer(&timers[0], NEVER);
	}
	ck_assert_int_eq(settings, 1);
	event_loop_put();
}
END_TEST

START_TEST(timers_that_expire_together_share_their_system_calls)
{
	const int64_t now = clock_now_ns();

	set_up();
	for (size_t i = 0; i < ARRAY_SIZE(timers); i++)
		event_loop_set_timer(&timers[i], now);
	ck_assert_int_eq(event_loop_start("rdmacm-test"), 0);
	for (size_t i = 0; i < ARRAY_SIZE(timers); i++)
		sem_wait(&expired);
	ck_assert_int_le(settings, 2);
	event_loop_put();
}
END_TEST

START_TEST(a_timer_runs_after_an_earlier_one_was_stopped)
{
	set_up();
	event_loop_set_timer(&timers[0], clock_ns_after(NS_PER_MS));
	event_loop_set_timer(&timers[1], clock_ns_after(20 * NS_PER_MS));
	event_loop_set_timer(&timers[0], NEVER);
	ck_assert_int_eq(event_loop_start("rdmacm-test"), 0);
	sem_wait(&expired);
	ck_assert_int_ge(clock_now_ns(), timers[1].due);
	event_loop_put();
}
END_TEST

START_TEST(a_loop_whose_descriptors_were_closed_fails_and_spares_their_numbers)
{
	const int first = dup(STDIN_FILENO);

	close(first);
	set_up();
	ck_assert_int_eq(event_loop_start("rdmacm-test"), 0);
	for (int fd = first; fd < first + 2; fd++)
		ck_assert_int_eq(dup2(STDIN_FILENO, fd), fd);
	event_loop_set_timer(&timers[0], 0);
	ck_assert_int_eq(event_loop_start("rdmacm-test"), -EBADF);
	event_loop_set_timer(&timers[0], NEVER);
	event_loop_put();

	set_up();
	ck_assert_int_eq(event_loop_start("rdmacm-test"), 0);
	event_loop_set_timer(&timers[1], 0);
	sem_wait(&expired);
	event_loop_put();
	for (int fd = first; fd < first + 2; fd++)
		ck_assert_int_eq(close(fd), 0);
}
END_TEST

void add_event_loop_tests(TCase *tests)
{
	tcase_add_test(tests, only_a_timer_that_comes_first_costs_a_system_call);
	tcase_add_test(tests, timers_that_expire_together_share_their_system_calls);
	tcase_add_test(tests, a_timer_runs_after_an_earlier_one_was_stopped);
	tcase_add_test(tests, a_loop_whose_descriptors_were_closed_fails_and_spares_their_numbers);
}
