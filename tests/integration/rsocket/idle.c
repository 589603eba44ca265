// SPDX-License-Identifier: BSD-2-Clause
/* What an idle stream keeps registered. */
#include <dlfcn.h>
#include <unistd.h>

#include "common.h"

enum {
	NEVER_INLINE = 1025,
	SMALLEST_RING = 4096,
	DEFAULT_RING = 128 * 1024,
	SHRINK_LIMIT_MS = 20000,
};

static atomic_size_t last_size;
static atomic_bool is_short_of_memory;

/* Interposes on libibverbs's ibv_reg_mr(), for the whole program. */
#undef ibv_reg_mr
struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	__typeof__(ibv_reg_mr) *const real = dlsym(RTLD_NEXT, "ibv_reg_mr");

	last_size = length;
	errno = ENOMEM;
	return is_short_of_memory ? NULL : real(pd, addr, length, access);
}

static void pass(struct ends ends, size_t size)
{
	assert_pattern_passes(ends.client, ends.server, size, size);
}

/* Returns a connection whose client sent this much, and then idled until its send ring shrank. */
static struct ends open_trimmed(size_t size)
{
	const struct ends ends = open_ends();

	pass(ends, size);
	for (int waited = 0; last_size != SMALLEST_RING; waited += 10) {
		require(waited < SHRINK_LIMIT_MS, "the send ring is still whole");
		usleep(10 * 1000);
	}
	/* rgetsockopt() takes the socket's lock, and so waits until the ring has shrunk. */
	ck_assert_int_eq(get_number(ends.client, SOL_SOCKET, SO_SNDBUF), DEFAULT_RING);
	return ends;
}

/* The last size ends with a piece that is sent inline. */
static const size_t sizes[] = { NEVER_INLINE, 20000, 65536 + 1 };

START_TEST(an_idle_stream_gives_up_its_send_ring_until_it_is_needed)
{
	const struct ends ends = open_trimmed(sizes[_i]);

	pass(ends, 64);
	ck_assert_uint_eq(last_size, SMALLEST_RING);
	send_pattern(ends.client, 0, 20000, 20000);
	ck_assert_uint_eq(last_size, DEFAULT_RING);
	expect_pattern(ends.server, 0, 20000);
	close_ends(ends);
}
END_TEST

START_TEST(a_stream_that_cannot_have_its_ring_back_still_sends)
{
	const struct ends ends = open_trimmed(NEVER_INLINE);

	is_short_of_memory = true;
	pass(ends, 60000);
	is_short_of_memory = false;
	close_ends(ends);
}
END_TEST

/* A work request would end an idle connection whose link is down. */
START_TEST(trimming_sends_nothing)
{
	const struct verb_counts *counts = count_verbs();
	const long before = counts->sends;
	const struct ends ends = open_trimmed(NEVER_INLINE);

	/* The three sends are each end's offer of its second buffer, and the data. */
	ck_assert_int_eq(counts->sends - before, 3);
	close_ends(ends);
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, an_idle_stream_gives_up_its_send_ring_until_it_is_needed, 0,
			    ARRAY_SIZE(sizes));
	tcase_add_test(tests, a_stream_that_cannot_have_its_ring_back_still_sends);
	tcase_add_test(tests, trimming_sends_nothing);
}

const struct test_suite idle_suite = { "idle", FABRIC_DEVICES, add_tests, true };
