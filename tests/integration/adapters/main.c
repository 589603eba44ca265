// SPDX-License-Identifier: BSD-2-Clause
/*
 * Traits of real adapters. On InfiniBand each suite loads the module with a trait, shows that the
 * device then behaves as the adapter does, and tests what the library does about it.
 */
#include "helpers.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&grh_suite,    &omni_path_suite, &limited_suite, &mapped_suite,
		&strict_suite, &roce_suite,	 &iwarp_suite,
	};

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
