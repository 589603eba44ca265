// SPDX-License-Identifier: BSD-2-Clause
/* Before glibc 2.41, a cancellation can come after read() has done its work. Here it always does.
 */
#undef _FORTIFY_SOURCE /* which defines read() inline */
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cm_helpers.h"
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

static int provider_calls;

static void count_provider_call(struct ibv_cq *cq)
{
	(void)cq;
	provider_calls++;
}

/*
 * The library reads CQ events itself, and tells the provider through ops._compat_cq_event. No
 * provider in the guest has such a function, so this installs one as a provider would: in each slot
 * of libibverbs's private table in turn, until it shows in that field. That ruins the context.
 */
START_TEST(libibverbs_shows_the_function_that_it_calls_for_a_cq_event)
{
	void (*set_ops)(struct verbs_context *, const void *) = next_symbol("verbs_set_ops");
	struct ibv_cq cq = { .context = ibv_open_device(listed_context(FIRST_DEVICE)->device) };
	const uint64_t event = (uintptr_t)&cq;
	void (*table[256])(struct ibv_cq *) = { 0 };
	struct ibv_cq *reported;
	void *context;
	int fds[2];

	ck_assert_ptr_nonnull(cq.context->ops._compat_cq_event);
	for (size_t slot = 0; cq.context->ops._compat_cq_event != (void *)count_provider_call;
	     slot++) {
		require(slot < ARRAY_SIZE(table), "no slot shows in the field");
		if (slot)
			table[slot - 1] = (void *)abort;
		table[slot] = count_provider_call;
		set_ops(verbs_get_ctx(cq.context), table);
	}
	assert_ok(pipe(fds));
	ck_assert_int_eq(write(fds[1], &event, sizeof(event)), sizeof(event));
	assert_ok(
		ibv_get_cq_event(&(struct ibv_comp_channel){ .fd = fds[0] }, &reported, &context));
	ck_assert_int_eq(provider_calls, 1);
}
END_TEST

static void add_tests(TCase *tests)
{
	/* The simulator takes an event without read(). */
	if (on_simulator())
		return;
	tcase_add_test(tests, a_reader_that_is_cancelled_with_its_cq_event_leaves_nothing);
	tcase_add_test(tests, libibverbs_shows_the_function_that_it_calls_for_a_cq_event);
}

const struct test_suite late_cancel_suite = { "late_cancel", FABRIC_DEVICES, add_tests, true };
