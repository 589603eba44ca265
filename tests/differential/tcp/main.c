// SPDX-License-Identifier: BSD-2-Clause
/* Compares rsockets with the kernel's TCP and UDP. differences.c lists what may differ. */
#include <signal.h>

#include "scenario.h"

int variant;

static void run_with(const struct socket_calls *calls, void (*scenario)(void))
{
	net = calls;
	observations_start();
	scenario();
	drop_all();
	observations_finish();
}

void run_scenario(void (*scenario)(void), int index)
{
	variant = index;
	run_with(&kernel_calls, scenario);
	run_with(&rsocket_calls, scenario);
}

int main(int argc, char **argv)
{
	static const struct test_suite *const suites[] = {
		&connect_suite,	 &accept_suite,	 &transfer_suite,  &flags_suite,
		&timeouts_suite, &options_suite, &closing_suite,   &signals_suite,
		&threads_suite,	 &peers_suite,	 &arguments_suite, &addresses_suite,
		&poll_suite,	 &epoll_suite,	 &datagrams_suite,
	};

	signal(SIGPIPE, SIG_IGN);
	/* Fill the pattern once, for all the forked tests. */
	pattern();
	return run_suites(argc, argv, suites, ARRAY_SIZE(suites));
}
