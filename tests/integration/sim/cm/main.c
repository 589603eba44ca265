// SPDX-License-Identifier: BSD-2-Clause
#include <stdio.h>

#include "suites.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = { &faults_suite, &clients_suite };

	if (!on_simulator()) {
		puts("skipped: these tests need the simulator; start them with tests/sim/run");
		return 77;
	}
	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
