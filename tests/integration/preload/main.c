// SPDX-License-Identifier: BSD-2-Clause
/* Ordinary socket calls. Run it with librspreload.so in LD_PRELOAD. */
#include "sockets.h"
#include "suites.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&moves_suite,
		&transfers_suite,
		&waits_suite,
		&epoll_suite,
		&signals_suite,
		&allocator_suite,
		&allocator_io_suite,
		&descriptors_suite,
		&ordinary_suite,
		&numbers_suite,
		&kernel_paths_suite,
		&bypass_suite,
		&endings_suite,
		&limits_suite,
		&forks_suite,
		&exec_suite,
		&servers_suite,
		&rsocket_peers_suite,
		&strangers_suite,
		&direct_basics_suite,
		&direct_transfers_suite,
		&direct_waits_suite,
		&direct_epoll_suite,
		&direct_signals_suite,
		&deferral_suite,
		&direct_deferral_suite,
		&direct_allocator_suite,
		&direct_descriptors_suite,
		&direct_ordinary_suite,
		&direct_numbers_suite,
		&direct_kernel_paths_suite,
		&direct_endings_suite,
		&direct_processes_suite,
		&settings_suite,
	};

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
