// SPDX-License-Identifier: BSD-2-Clause
/* How far rings grow for an ordinary user. A program of its own, since it replaces these calls. */
#include <check.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "rsocket/core/region.h"

enum {
	LARGE_RING = 1024,
	/* The smallest limit that systems have by default, so any user may set it. */
	LIMIT = 64 * 1024,
};

uid_t geteuid(void)
{
	return 1;
}

struct ibv_mr *(ibv_reg_mr)(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	static struct ibv_mr mr;

	(void)pd, (void)addr, (void)length, (void)access;
	return &mr;
}

int ibv_dereg_mr(struct ibv_mr *mr)
{
	(void)mr;
	return 0;
}

START_TEST(doubling_takes_half_of_the_quarter_and_leaves_the_other_half)
{
	struct region ring = { 0 }, former = { 0 };
	int others = 0;

	ck_assert(!setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ LIMIT, LIMIT }));
	ck_assert(region_open_optional(&ring, NULL, LARGE_RING, LARGE_RING - 1, 0));
	while (region_double(&ring, &former, 0))
		region_close(&former);
	ck_assert_uint_eq(ring.size, LIMIT / 8);
	while (region_open_optional(&(struct region){ 0 }, NULL, LARGE_RING, LARGE_RING - 1, 0))
		others++;
	ck_assert_int_eq(others, LIMIT / 8 / LARGE_RING);
}
END_TEST

int main(void)
{
	Suite *suite = suite_create("rsocket_region");
	TCase *tests = tcase_create("rsocket_region");
	SRunner *runner = srunner_create(suite);
	int failures;

	tcase_add_test(tests, doubling_takes_half_of_the_quarter_and_leaves_the_other_half);
	suite_add_tcase(suite, tests);
	srunner_run_all(runner, CK_ENV);
	failures = srunner_ntests_failed(runner);
	srunner_free(runner);
	return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
