// SPDX-License-Identifier: BSD-2-Clause
/* Before glibc 2.41, a cancellation can come after read() has done its work. Here it always does.
 */
#undef _FORTIFY_SOURCE /* which defines read() inline */
#include <sys/syscall.h>
#include <unistd.h>

#include "common.h"
#include "interposer.h"
#include "kernel_objects.h"

static _Thread_local bool is_cancelled_after_read;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
ssize_t read(int fd, void *bytes, size_t size)
{
	static __typeof__(read) *_Atomic real;
	ssize_t result;

	if (!real)
		real = next_symbol("read");
	result = real(fd, bytes, size);
	if (result > 0 && is_cancelled_after_read) {
		is_cancelled_after_read = false;
		pthread_cancel(pthread_self());
		pthread_testcancel();
	}
	return result;
}

static int receive_until_cancelled(void *fd)
{
	is_cancelled_after_read = true;
	return (int)rrecv(*(int *)fd, &(char){ 0 }, 1, 0);
}

START_TEST(a_reader_that_is_cancelled_with_its_cq_event_leaves_nothing)
{
	const int descriptors = count_all_descriptors();
	struct ends ends = open_ends();
	struct background job;
	void *result;

	assert_ends_work(ends);
	background_start(&job, receive_until_cancelled, &ends.server);
	/* The completion of an earlier send may come first, and end the call as well. */
	for (int ms = 0; pthread_tryjoin_np(job.thread, &result); ms++) {
		require(ms < WAIT_LIMIT_MS, "the reader is not cancelled");
		if (background_sleeps_in(&job, SYS_read))
			ck_assert_int_eq(rsend(ends.client, "x", 1, 0), 1);
		usleep(1000);
	}
	ck_assert(result == PTHREAD_CANCELED);
	send_pattern(ends.server, 0, 10, 10);
	expect_pattern(ends.client, 0, 10);
	close_ends(ends);
	await_single_thread();
	ck_assert_int_eq(count_descriptors(""), descriptors);
}
END_TEST

static void add_tests(TCase *tests)
{
	/* The simulator takes an event without read(). */
	if (!on_simulator())
		tcase_add_test(tests, a_reader_that_is_cancelled_with_its_cq_event_leaves_nothing);
}

const struct test_suite late_cancel_suite = { "late_cancel", FABRIC_DEVICES, add_tests, true };
