// SPDX-License-Identifier: BSD-2-Clause
/* Tests that need an answer which the guest's kernel and devices never give. */
#include "suites.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&node_suite, &devices_suite, &commands_suite, &verbs_suite,    &events_suite,
		&xrc_suite,  &ece_suite,     &names_suite,    &services_suite, &cancellation_suite,
	};

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
