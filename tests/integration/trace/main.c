// SPDX-License-Identifier: BSD-2-Clause
/* Tests of RDMACM_LOG, the log callback and rdma_event_status_str(), on the guest's kernel. */
#include "capture.h"

extern const struct test_suite callback_suite, failures_suite, lines_suite, output_suite,
	statuses_suite;

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&output_suite, &lines_suite, &failures_suite, &callback_suite, &statuses_suite,
	};

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
