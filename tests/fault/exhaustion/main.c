// SPDX-License-Identifier: BSD-2-Clause
/* Tests of running out of things, and of not leaking them. */
#include "suites.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&first_use_suite, &limits_suite, &allocations_suite, &calls_suite, &soak_suite,
	};

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
