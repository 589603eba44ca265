// SPDX-License-Identifier: BSD-2-Clause
/* For ThreadSanitizer, which has no room for the other suites' malloc() and write(). */
#include "common.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = { &threads_suite };

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
