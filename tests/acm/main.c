// SPDX-License-Identifier: BSD-2-Clause
#include "assertions.h"
#include "suites.h"

int main(int argc, char **argv)
{
	/* The last one takes ports down, after which the counters move for a while. */
	static const struct test_suite *const suites[] = {
		&entries_suite, &faults_suite, &connections_suite, &unasked_suite,
		&routes_suite,	&daemon_suite, &cache_suite,	   &local_suite,
	};

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
