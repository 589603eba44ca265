// SPDX-License-Identifier: BSD-2-Clause
#include <stdlib.h>

#include "assertions.h"
#include "suites.h"

int main(int argc, char **argv)
{
	/* The last suite takes ports down, after which the fabric's counters move for a while. */
	static const struct test_suite *const suites[] = {
		&entries_suite, &faults_suite, &connections_suite, &unanswered_suite,
		&unasked_suite, &routes_suite, &daemon_suite,	   &load_suite,
		&cache_suite,	&local_suite,
	};

	/* Under the checkers the tests share a process, and most count or refuse its queries. */
	setenv("RDMACM_PATH_CACHE_MS", "0", 1);
	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
