// SPDX-License-Identifier: BSD-2-Clause
/* Ordinary socket calls. Run it with librspreload.so in LD_PRELOAD. */
#include "sockets.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&basics_suite,	 &descriptors_suite, &transfers_suite, &waits_suite,
		&epoll_suite,	 &signals_suite,     &ordinary_suite,  &fallback_suite,
		&settings_suite, &processes_suite,   &fork_mode_suite,
	};

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
