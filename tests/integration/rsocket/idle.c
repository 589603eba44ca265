// SPDX-License-Identifier: BSD-2-Clause
/* What a stream keeps registered: little at first, more while it is busy, and little again later.
 */
#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common.h"

enum {
	KIB = 1024,
	/* Both ends of a connection. */
	MOST_WHEN_SMALL = 2 * 16 * KIB,
	LARGE_RING = 128 * KIB,
	NOBODY = 65534,
};

static atomic_size_t registered;
static atomic_bool is_short_of_memory;

/* These interpose on libibverbs's functions, for the whole program. */
#undef ibv_reg_mr
struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	__typeof__(ibv_reg_mr) *const real = dlsym(RTLD_NEXT, "ibv_reg_mr");
	struct ibv_mr *mr;

	errno = ENOMEM;
	mr = is_short_of_memory ? NULL : real(pd, addr, length, access);
	registered += mr ? length : 0;
	return mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	__typeof__(ibv_dereg_mr) *const real = dlsym(RTLD_NEXT, "ibv_dereg_mr");

	registered -= mr->length;
	return real(mr);
}

static void pass(struct ends ends, size_t size)
{
	assert_pattern_passes(ends.client, ends.server, size, size);
}

static void await_small_rings(void)
{
	for (int waited_ms = 0; registered > MOST_WHEN_SMALL; waited_ms += 10) {
		require(waited_ms < 2 * WAIT_LIMIT_MS, "%zu bytes are still registered",
			(size_t)registered);
		usleep(10 * 1000);
	}
}

START_TEST(small_messages_need_no_large_ring)
{
	const struct ends ends = open_ends();

	assert_ends_work(ends);
	ck_assert_uint_le(registered, MOST_WHEN_SMALL);
	close_ends(ends);
	ck_assert_uint_eq(registered, 0);
}
END_TEST

/* The second size ends with a piece that is sent inline. */
static const size_t sizes[] = { 40000, 65536 + 1 };

START_TEST(rings_grow_for_each_busy_spell_and_shrink_after_it)
{
	const struct ends ends = open_ends();

	for (int spell = 0; spell < 2; spell++) {
		pass(ends, sizes[_i]);
		pass(ends, LARGE_RING);
		ck_assert_uint_gt(registered, LARGE_RING);
		await_small_rings();
		assert_ends_work(ends);
	}
	close_ends(ends);
}
END_TEST

static void delay(void)
{
	usleep(200);
}

/* Slow polls stand for a long round trip. */
START_TEST(rings_double_while_they_limit_the_traffic)
{
	const struct ends ends = open_ends();

	run_at_each_poll(delay);
	for (int passes = 0; registered <= (size_t)2 * LARGE_RING + MOST_WHEN_SMALL; passes++) {
		require(passes < 8, "%zu bytes are registered", (size_t)registered);
		pass(ends, (size_t)32 * LARGE_RING);
	}
	run_at_each_poll(NULL);
	pass(ends, (size_t)8 * LARGE_RING);
	await_small_rings();
	close_ends(ends);
}
END_TEST

START_TEST(a_half_closed_stream_gives_its_ring_up)
{
	const struct ends ends = open_ends();

	pass(ends, LARGE_RING);
	assert_ok(rshutdown(ends.client, SHUT_WR));
	ck_assert_int_eq(rrecv(ends.server, &(char){ 0 }, 1, 0), 0);
	await_small_rings();
	close_ends(ends);
}
END_TEST

START_TEST(a_stream_that_cannot_grow_still_sends_and_buffers)
{
	const struct ends ends = open_ends();

	is_short_of_memory = true;
	send_pattern(ends.client, 0, 300 * KIB, 60000);
	expect_pattern(ends.server, 0, 300 * KIB);
	ck_assert_uint_le(registered, MOST_WHEN_SMALL);
	close_ends(ends);
}
END_TEST

/* This process has both ends of each, so it has room for twice as many connections to others. */
START_TEST(the_usual_limit_allows_250_working_connections_beside_busy_ones)
{
	static struct ends ends[250];
	/* The other fabrics are slow, and get a tenth of the limit. iWARP needs a fourth page. */
	const size_t share = fabric_has(FABRIC_INFINIBAND) ? 1 : 10;
	const size_t count = ARRAY_SIZE(ends) / share * (fabric_has(FABRIC_IWARP) ? 3 : 4) / 4;
	const size_t busy = count / 10 + 1;
	const rlim_t limit = (rlim_t)8 * KIB * KIB / share;
	int listener;

	assert_ok(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 4096, 4096 }));
	assert_ok(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ limit, limit }));
	assert_ok(setuid(NOBODY));
	listener = listen_on(fabric_address(FIRST_DEVICE, AF_INET));
	for (size_t i = 0; i < count; i++) {
		ends[i] = connect_ends(open_socket(AF_INET, SOCK_STREAM), listener);
		if (i < busy)
			pass(ends[i], 20000);
	}
	for (size_t i = 0; i < count; i++) {
		assert_ends_work(ends[i]);
		if (i < busy)
			pass(ends[i], 20000);
	}
	for (size_t i = 0; i < count; i++)
		close_ends(ends[i]);
	assert_ok(rclose(listener));
}
END_TEST

static void add_tests(TCase *tests)
{
	tcase_add_test(tests, small_messages_need_no_large_ring);
	tcase_add_loop_test(tests, rings_grow_for_each_busy_spell_and_shrink_after_it, 0,
			    ARRAY_SIZE(sizes));
	tcase_add_test(tests, rings_double_while_they_limit_the_traffic);
	tcase_add_test(tests, a_half_closed_stream_gives_its_ring_up);
	tcase_add_test(tests, a_stream_that_cannot_grow_still_sends_and_buffers);
	/* The simulator's namespace has only one user. */
	if (!on_simulator())
		tcase_add_test(tests,
			       the_usual_limit_allows_250_working_connections_beside_busy_ones);
}

const struct test_suite idle_suite = { "idle", FABRIC_DEVICES, add_tests, true };
