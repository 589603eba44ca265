// SPDX-License-Identifier: BSD-2-Clause
/* One stream of RDMA_TEST_MEBIBYTES, with every byte checked. 4200 takes it past 4 GiB. */
#include <stdio.h>
#include <stdlib.h>

#include "common.h"

START_TEST(every_byte_arrives)
{
	const char *wanted = getenv("RDMA_TEST_MEBIBYTES");
	const uint64_t size = (wanted ? strtoull(wanted, NULL, 10) : 3) << 20;
	const struct ends ends = open_ends();

	/* An odd piece meets every offset of both rings. */
	assert_pattern_passes(ends.client, ends.server, size, 100003);
	assert_ok(rclose(ends.client));
	ck_assert_int_eq(rrecv(ends.server, &(char){ 0 }, 1, 0), 0);
	assert_ok(rclose(ends.server));
	printf("%lu bytes arrived whole\n", size);
}
END_TEST

static void add_tests(TCase *tests)
{
	if (getenv("RDMA_TEST_MEBIBYTES"))
		tcase_set_timeout(tests, 0);
	tcase_add_test(tests, every_byte_arrives);
}

const struct test_suite long_suite = { "long", FABRIC_DEVICES, add_tests, false };
