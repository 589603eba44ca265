// SPDX-License-Identifier: BSD-2-Clause
/* Tests of what docs/fault-handling.md promises, on the guest's kernel. */
#include "suites.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&signals_suite,		&cancellation_suite, &deadlines_suite,
		&async_deadlines_suite, &fork_suite,	     &lifetimes_suite,
		&model_suite,		&peers_suite,	     &removal_suite,
	};

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
