// SPDX-License-Identifier: BSD-2-Clause
/* What rsockets promise beyond the behaviour of kernel sockets, which tests/differential/tcp
 * compares. */
#include "common.h"

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&datagrams_suite,  &iomap_suite,       &lifetimes_suite, &native_suite,
		&rogue_suite,	   &scale_suite,       &sizes_suite,	 &threads_suite,
		&long_suite,	   &loss_suite,	       &waits_suite,	 &idle_suite,
		&buffering_suite,  &deaths_suite,      &cm_thread_suite, &shared_port_suite,
		&signals_suite,	   &bursts_suite,      &two_ports_suite, &probes_suite,
#ifndef __SANITIZE_ADDRESS__ /* these suites replace malloc() and read(), as ASan does */
		&exhaustion_suite, &late_cancel_suite,
#endif
	};

	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
